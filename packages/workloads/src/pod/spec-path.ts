import { invalidSpec } from "@fnexec/core";

/** A place in a resource, so that whatever is found there can be refused by name. */
export class SpecPath {
  readonly #object: string;
  readonly #field: string;

  constructor(object: string, field: string) {
    this.#object = object;
    this.#field = field;
  }

  at(...steps: (string | number)[]): SpecPath {
    const path = steps.map((step) => (typeof step === "number" ? `[${step}]` : `.${step}`));
    return new SpecPath(this.#object, this.#field + path.join(""));
  }

  refuse(reason: string): never {
    throw invalidSpec(this.#object, this.#field, reason);
  }
}

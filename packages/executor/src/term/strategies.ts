import { invalidOption } from "@fnexec/core";
import type { ExecutorType, ExecutorTypeDefinition, StrategyHost } from "@fnexec/core";
import { runAll } from "./run-all.js";
import { checkedType } from "./strategy-contract.js";

/** A strategy that Functions can name. */
export interface Route {
  type: ExecutorType;
  /** Its name, and those of all that it uses. */
  members: ReadonlySet<string>;
}

/** The strategy instances of one term. Each name has one, however many others use it. */
export class Strategies {
  /** A strategy comes after those that it uses. */
  readonly #types = new Map<string, Route>();
  #routeNames: string[] = [];

  get routeNames(): readonly string[] {
    return this.#routeNames;
  }

  create(
    definitions: readonly ExecutorTypeDefinition[],
    hostFor: (name: string, members: ReadonlySet<string>) => StrategyHost,
  ): void {
    const instantiate = (given: ExecutorTypeDefinition, users: string[]): Route => {
      const { name } = given;
      const definition = definitions.find((it) => it.name === name) ?? given;
      if (users.includes(name)) {
        throw invalidOption("createExecutor", "types", `"${name}" uses itself`);
      }
      const known = this.#types.get(name);
      if (known) return known;
      const used = (definition.uses ?? []).map((it) => instantiate(it, [...users, name]));
      const members = new Set([...used.flatMap((it) => [...it.members]), name]);
      const route = { type: checkedType(name, definition.create(hostFor(name, members))), members };
      this.#types.set(name, route);
      return route;
    };
    for (const definition of definitions) instantiate(definition, []);
    this.#routeNames = definitions.map(({ name }) => name);
  }

  routeFor(name: string): Route | undefined {
    return this.#routeNames.includes(name) ? this.#types.get(name) : undefined;
  }

  get(name: string): ExecutorType {
    const route = this.#types.get(name);
    if (!route) throw new Error(`no strategy is named "${name}"`);
    return route.type;
  }

  all(): [name: string, type: ExecutorType][] {
    return [...this.#types].map(([name, { type }]) => [name, type]);
  }

  /** Tells each strategy in turn, also those after a failure, then rejects with the first failure. */
  tellAll(tell: (type: ExecutorType) => Promise<void> | undefined): Promise<void> {
    return runAll([...this.#types.values()].map((route) => async () => tell(route.type)));
  }
}

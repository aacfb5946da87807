const NAME_ALPHABET = "bcdfghjklmnpqrstvwxz2456789";

/** UIDs and name suffixes that look random, and are the same for the same seed. */
export class Identifiers {
  #state: number;

  constructor(seed: number) {
    this.#state = seed >>> 0;
  }

  uid(): string {
    const [a, b, c, d] = [this.#hex(), this.#hex(), this.#hex(), this.#hex()];
    return `${a}-${b.slice(0, 4)}-4${b.slice(5)}-8${c.slice(1, 4)}-${c.slice(4)}${d}`;
  }

  suffix(): string {
    let suffix = "";
    while (suffix.length < 5) suffix += NAME_ALPHABET[this.#next() % NAME_ALPHABET.length];
    return suffix;
  }

  #hex(): string {
    return this.#next().toString(16).padStart(8, "0");
  }

  /** A one-to-one scramble of a counter, so no value comes twice in 2^32 draws. */
  #next(): number {
    let x = (this.#state = (this.#state + 0x9e3779b9) >>> 0);
    x = Math.imul(x ^ (x >>> 16), 0x85ebca6b);
    x = Math.imul(x ^ (x >>> 13), 0xc2b2ae35);
    return (x ^ (x >>> 16)) >>> 0;
  }
}

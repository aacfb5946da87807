import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";

export interface StoredFunction {
  name: string;
  /** Never used again, so a restarted executor knows this function's pods. */
  id: string;
  version: number;
  code: string;
}

/** The app's database: one JSON file. */
export class FunctionStore {
  readonly #file: string;
  #rows: StoredFunction[];

  constructor(file: string) {
    this.#file = file;
    this.#rows = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : [];
  }

  list(): readonly StoredFunction[] {
    return this.#rows;
  }

  get(name: string): StoredFunction | undefined {
    return this.#rows.find((row) => row.name === name);
  }

  put(name: string, code: string): StoredFunction {
    const { id = randomUUID(), version = 0 } = this.get(name) ?? {};
    const row = { name, id, version: version + 1, code };
    this.#save([...this.#without(name), row]);
    return row;
  }

  delete(name: string): void {
    this.#save(this.#without(name));
  }

  #without(name: string): StoredFunction[] {
    return this.#rows.filter((row) => row.name !== name);
  }

  #save(rows: StoredFunction[]): void {
    writeFileSync(`${this.#file}.new`, JSON.stringify(rows));
    renameSync(`${this.#file}.new`, this.#file);
    this.#rows = rows;
  }
}

import { spawn } from "node:child_process";
import type { ChildProcessByStdio } from "node:child_process";
import { once } from "node:events";
import type { Writable } from "node:stream";

// Each line of input lists the live process groups. Input ends when this process does.
const SCRIPT = `
while read -r line; do live=$line; done
for group in $live; do kill -s KILL -- "-$group"; done
rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }`;

/** A shell that outlives this process, however that ends, to kill its pods and remove their files. */
export class Watchdog {
  readonly #shell: ChildProcessByStdio<Writable, null, null>;
  readonly #groups = new Set<number>();
  readonly #ended: Promise<unknown>;

  constructor(folder: string) {
    this.#shell = spawn("/bin/sh", ["-c", SCRIPT, "fnexec-watchdog", folder], {
      detached: true,
      env: { PATH: "/usr/bin:/bin" },
      stdio: ["pipe", "ignore", "ignore"],
    });
    this.#ended = once(this.#shell, "close").catch(() => {});
    this.#shell.stdin.on("error", () => {});
  }

  guard(group: number): void {
    this.#groups.add(group);
    this.#tell();
  }

  forget(group: number): void {
    this.#groups.delete(group);
    this.#tell();
  }

  /** Resolves when it has cleaned up. */
  async stop(): Promise<void> {
    this.#shell.stdin.end();
    await this.#ended;
  }

  #tell(): void {
    this.#shell.stdin.write(`${[...this.#groups].join(" ")}\n`);
  }
}

import { execFile, spawn } from "node:child_process";
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { setTimeout as delay } from "node:timers/promises";

/** The top of the checkout, from `src` and from `dist` alike. */
export const REPOSITORY = fileURLToPath(new URL("../../../", import.meta.url));

/** Resolves to the program's output. Rejects with what it wrote to stderr. */
export function run(program: string, args: readonly string[], input = ""): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { maxBuffer: 256 * 1024 * 1024 }, (error, stdout) =>
      error ? reject(error) : resolve(stdout),
    );
    // A program may end without reading its input. Its status tells what happened.
    child.stdin?.on("error", () => {}).end(input);
  });
}

export function succeeds(program: string, ...args: string[]): Promise<boolean> {
  return run(program, args).then(
    () => true,
    () => false,
  );
}

export function hasEnded(child: ChildProcess): boolean {
  return child.exitCode !== null || child.signalCode !== null;
}

export async function whenEnded(child: ChildProcess): Promise<void> {
  if (!hasEnded(child)) await once(child, "exit");
}

/** Runs a program on this terminal, passing on requests to stop. Resolves to its exit status. */
export async function runInForeground(
  [program = "", ...args]: readonly string[],
  env: Record<string, string> = {},
): Promise<number> {
  const child = spawn(program, args, { stdio: "inherit", env: { ...process.env, ...env } });
  const forward = (signal: NodeJS.Signals) => void child.kill(signal);
  process.on("SIGINT", forward).on("SIGTERM", forward);
  try {
    await whenEnded(child);
    return child.exitCode ?? 1;
  } finally {
    process.off("SIGINT", forward).off("SIGTERM", forward);
  }
}

/** Repeats `check` until it resolves to anything but false. `abandon` throws to give up early. */
export async function waitUntil(
  what: string,
  check: () => Promise<unknown>,
  abandon: () => void = () => {},
): Promise<void> {
  const deadline = Date.now() + 180_000;
  let cause: unknown;
  while (Date.now() < deadline) {
    abandon();
    try {
      if ((await check()) !== false) return;
    } catch (error) {
      cause = error;
    }
    await delay(100);
  }
  throw new Error(`Timed out waiting until ${what}`, { cause });
}

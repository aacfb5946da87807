import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished, vi } from "vitest";

export const APP = fileURLToPath(new URL("..", import.meta.url));
export const PATIENTLY = { timeout: 45_000, interval: 100 };

/** Runs the built server with only the variables given. */
export function runServer(args: string[], env: Record<string, string> = {}, app = APP) {
  const child = spawn(process.execPath, [join(app, "dist/main.js"), ...args], {
    env: { PATH: process.env.PATH, ...env },
  });
  const exited = once(child, "close").then(([code]) => code as number | null);
  const server = {
    child,
    exited,
    output: "",
    stop: () => (child.kill(), exited),
    url: () =>
      vi.waitFor(() => {
        const [, url] =
          /(?:serving url=|"url":")(http:[^\s"]+\d)(?: |","state)/.exec(server.output) ?? [];
        if (!url) throw new Error(`not serving:\n${server.output}`);
        return url;
      }, PATIENTLY),
  };
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (it) => (server.output += it));
  }
  return server;
}

export function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "executor-server-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A copy of the example specs and functions that a test may edit. */
export function copyOfExamples() {
  const folder = mkdtempSync(join(tmpdir(), "executor-server-"));
  for (const name of ["specs", "functions"]) {
    cpSync(join(APP, name), join(folder, name), { recursive: true });
  }
  return {
    specs: join(folder, "specs"),
    read: (file: string) => readFileSync(join(folder, file), "utf8"),
    write: (file: string, text: string) => writeFileSync(join(folder, file), text),
    remove: () => rmSync(folder, { recursive: true, force: true }),
  };
}

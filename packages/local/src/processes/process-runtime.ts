import { mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Pod } from "@fnexec/core";
import type { ContainerRuntime, Sandbox } from "../node/container-runtime.js";
import { ProcessSandbox } from "./process-sandbox.js";
import type { SandboxContext } from "./process-sandbox.js";
import { Watchdog } from "./watchdog.js";

/** Runs pods as child processes, with their files in one temporary folder. */
export class ProcessRuntime implements ContainerRuntime {
  readonly #context: SandboxContext;
  readonly #sandboxes = new Set<ProcessSandbox>();

  constructor(context: Omit<SandboxContext, "folder" | "watchdog">) {
    const folder = realpathSync(mkdtempSync(join(tmpdir(), "fnexec-")));
    // Keeps a stray package.json higher up from deciding between CommonJS and ESM.
    writeFileSync(join(folder, "package.json"), "{}");
    this.#context = { ...context, folder, watchdog: new Watchdog(folder) };
  }

  open(pod: Pod, opened: (error?: unknown) => void): Sandbox {
    const sandbox = new ProcessSandbox(pod, this.#context, opened);
    this.#sandboxes.add(sandbox);
    void sandbox.removed.then(() => this.#sandboxes.delete(sandbox));
    return sandbox;
  }

  /** Call it once every sandbox is closed. Resolves when their processes and files are gone. */
  async stop(): Promise<void> {
    await Promise.all([...this.#sandboxes].map((it) => it.removed));
    await this.#context.watchdog.stop();
  }
}

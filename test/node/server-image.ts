import { execFile } from "node:child_process";
import { chmod, mkdtemp, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { TestNode } from "@fnexec/test-cluster";

export const SERVER_DIR = fileURLToPath(new URL("../../examples/executor-server", import.meta.url));
export const DEPLOY_DIR = join(SERVER_DIR, "deploy");

/** The Dockerfile's image, without Docker: its staged files, its user and its entry point. */
export async function importServerImage(node: TestNode): Promise<string> {
  const dockerfile = await readFile(join(DEPLOY_DIR, "Dockerfile"), "utf8");
  const instruction = (name: string): string => {
    const argument = new RegExp(`^${name} (.+)$`, "m").exec(dockerfile)?.[1];
    if (!argument) throw new Error(`The Dockerfile has no ${name}`);
    return argument;
  };
  const [, target = ""] = instruction("COPY --from=build").split(" ");
  const staged = await mkdtemp(join(node.stateDir, "executor-server-"));
  await chmod(staged, 0o755);
  await promisify(execFile)(process.execPath, [join(DEPLOY_DIR, "stage.js"), staged]);
  try {
    return await node.importImage({
      name: "executor-server",
      files: { [target]: staged },
      user: instruction("USER"),
      command: JSON.parse(instruction("ENTRYPOINT")) as string[],
    });
  } finally {
    await rm(staged, { recursive: true });
  }
}

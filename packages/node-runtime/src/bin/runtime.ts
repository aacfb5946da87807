#!/usr/bin/env node
import { causeOf } from "../refusal.js";
import { redirectMounts } from "../runtime/redirect-mounts.js";
import { startRuntime } from "../runtime/server.js";
import { readSettings } from "../runtime/settings.js";

try {
  const settings = readSettings(process.argv.slice(2), process.env);
  if (settings.root) redirectMounts(settings.root);
  const runtime = await startRuntime(settings);

  // One request's stray exception must not end the others.
  process.on("uncaughtException", (error) => console.error("Uncaught in the function:", error));
  process.once("SIGTERM", () => void runtime.drain().then(() => process.exit(0)));

  // A parent with an IPC channel learns the port, and takes this process with it.
  if (process.send) {
    process.on("disconnect", () => process.exit(0));
    if (!process.connected) process.exit(0);
    process.send({ port: runtime.port });
  }
} catch (error) {
  console.error(`node-runtime: ${causeOf(error)}`);
  process.exit(1);
}

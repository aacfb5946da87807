import { readFileSync } from "node:fs";
import { EXECUTOR_TYPE_ANNOTATION } from "@fnexec/core";
import type { Catalog } from "@fnexec/core";
import { MemoryCatalog } from "@fnexec/executor";

/** One function, `notes`, whose pods run sandbox.cjs on a stock Node image. */
export function notesCatalog({ namespace = "default", image = "node:24-slim" } = {}): Catalog {
  const program = readFileSync(new URL("../sandbox.cjs", import.meta.url), "utf8");
  const runtime = { image, container: { command: ["node", "-e", program] } };
  const environment = { namespace, name: "sandbox" };
  const catalog = new MemoryCatalog();
  // Fixed UIDs, or the next process would take the workspaces' pods for orphans.
  catalog.putEnvironment({
    ...environment,
    uid: "sandbox-1",
    spec: { version: 3, runtime, poolsize: 2, terminationGracePeriod: 0 },
  });
  catalog.putFunction({
    namespace,
    name: "notes",
    uid: "notes-1",
    annotations: { [EXECUTOR_TYPE_ANNOTATION]: "sandboxes" },
    spec: { environment },
  });
  return catalog;
}

#!/usr/bin/env node
import { readFile, writeFile } from "node:fs/promises";
import { messageOf, silentLogger } from "@fnexec/core";
import { parseFetcherArguments } from "../fetcher/arguments.js";
import { inClusterApi } from "../fetcher/in-cluster-api.js";
import { startFetcher } from "../fetcher/server.js";

const podInfo = async (field: string) => (await readFile(`/etc/podinfo/${field}`, "utf8")).trim();

try {
  const fetcher = await startFetcher({
    ...parseFetcherArguments(process.argv.slice(2)),
    kube: await inClusterApi(process.env),
    pod: { namespace: await podInfo("namespace"), name: await podInfo("name") },
    env: process.env,
    logger: { ...silentLogger, error: (fields, message) => console.error(message, fields) },
  });
  process.once("SIGTERM", () => void fetcher.stop().then(() => process.exit(0)));
  await fetcher.started;
} catch (error) {
  // Kubernetes shows this in the pod's status, so that callers are told the cause promptly.
  await writeFile("/dev/termination-log", messageOf(error), { flag: "r+" }).catch(() => {});
  console.error(`fetcher: ${messageOf(error)}`);
  process.exit(1);
}

import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { parseAllDocuments } from "yaml";
import { parseFlags } from "../src/settings/flags.js";
import { readSettings } from "../src/settings/settings.js";
import { APP } from "./server-process.js";

const DEPLOY = join(APP, "deploy");
const parseAll = (text: string) => parseAllDocuments(text).flatMap((it) => it.toJS() ?? []);
const readAll = (file: string) => parseAll(readFileSync(join(DEPLOY, file), "utf8"));

/** The settings that a Deployment's container would start with. */
function settingsOf({ spec }) {
  const [{ args, env = [] }] = spec.template.spec.containers;
  const values = Object.fromEntries(env.map(({ name, value = "from-elsewhere" }) => [name, value]));
  const expanded = args.map((arg) => arg.replace(/\$\((\w+)\)/, (_, name) => values[name] ?? "x"));
  return readSettings(parseFlags(expanded), values);
}

const grantsOf = (roles) =>
  roles
    .flatMap(({ rules }) => rules)
    .flatMap(({ apiGroups, resources, verbs }) =>
      resources.flatMap((resource) => verbs.map((verb) => `${verb} ${apiGroups[0]}/${resource}`)),
    );

describe("the manifests", () => {
  it.each(["executor.yaml", "fission/executor-patch.yaml"])(
    "%s runs one elected executor, as no root, with time to drain",
    async (file) => {
      const deployment = readAll(file).find(({ kind }) => kind === "Deployment");
      const pod = deployment.spec.template.spec;
      const { cluster, runtime, serving } = await settingsOf(deployment);
      expect(deployment.spec).toMatchObject({ replicas: 1, strategy: { type: "Recreate" } });
      expect({ ...pod.securityContext, ...pod.containers[0].securityContext }.runAsNonRoot).toBe(
        true,
      );
      // OpenShift refuses a pod that asks for a user or group outside its namespace's range.
      expect(JSON.stringify(pod)).not.toMatch(/runAsUser|runAsGroup|fsGroup/);
      expect([cluster.kind, runtime.leaderElection !== undefined]).toEqual(["in-cluster", true]);
      expect(pod.terminationGracePeriodSeconds * 1000).toBeGreaterThan(serving.drainTimeoutMs);
    },
  );
});

it("patches Fission's chart, changes nothing else, and stays inside its RBAC", async ({ skip }) => {
  const chart = process.env.FISSION_CHART;
  if (!chart) skip("FISSION_CHART does not name the folder of the chart fission-all");
  if (spawnSync("helm", ["version"]).error) skip("helm is not installed");
  const options = { encoding: "utf8", maxBuffer: 2 ** 26 } as const;
  const input = execFileSync("helm", ["template", "fission", chart!, "-n", "fission"], options);
  const script = join(DEPLOY, "fission/post-render.sh");
  const [before, after] = [input, execFileSync(script, ["mine:1"], { ...options, input })].map(
    parseAll,
  );

  const isExecutor = ({ kind, metadata }) => kind === "Deployment" && metadata.name === "executor";
  expect(new Set(after!.filter((it) => !isExecutor(it)))).toEqual(
    new Set(before!.filter((it) => !isExecutor(it))),
  );
  const patched = after!.find(isExecutor);
  expect(patched.spec.template.spec.containers).toMatchObject([{ image: "mine:1" }]);
  const { runtime } = await settingsOf(patched);
  expect(runtime.replaceFission).toBe(true);

  const granted = grantsOf(
    before!.filter(
      ({ kind, metadata }) =>
        kind === "Role" &&
        metadata.name.startsWith("fission-executor") &&
        metadata.namespace === runtime.leaderElection!.namespace,
    ),
  );
  const knowsVersions = granted.some((grant) => grant.endsWith("/functionversions"));
  const needed = grantsOf(readAll("role.yaml")).filter(
    (grant) => knowsVersions || !/functionversions|functionaliases/.test(grant),
  );
  expect(needed.filter((grant) => !granted.includes(grant))).toEqual([]);
});

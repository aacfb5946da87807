import { parseArgs } from "node:util";
import { messageOf } from "@fnexec/core";
import * as formats from "./formats.js";
import type { Format } from "./formats.js";
import { UsageError } from "./usage-error.js";

interface Flag<T> {
  help: string;
  /** A flag without a value is a switch, which `--no-` turns off. */
  value?: { name: string; repeatable: boolean; parse(flag: string, given: string[]): T };
}

const toggle = (help: string): Flag<boolean> => ({ help });
const valued = <T>(name: string, format: Format<T>, help: string): Flag<T> => ({
  help,
  value: { name, repeatable: false, parse: (flag, [it = ""]) => formats.parseAs(format, flag, it) },
});
/** A flag that is given once for each entry of a map. */
const entries = (name: string, help: string, allowEmpty = false): Flag<Record<string, string>> => {
  const format = formats.assignment(name, allowEmpty);
  const parse = (flag: string, given: string[]): Record<string, string> =>
    Object.fromEntries(given.map((it) => formats.parseAs(format, flag, it)));
  return { help: `${help} (repeatable)`, value: { name, repeatable: true, parse } };
};

const { dnsLabel, durationMs, integer, labelSelector, listOf, oneOf, port, text } = formats;

const SECTIONS = {
  "Where functions run (default: an embedded cluster, on this machine)": {
    specs: valued("DIR", text, "a Fission specs folder for the embedded cluster, applied live"),
    image: entries("NAME=COMMAND", "what the embedded cluster runs for an image"),
    kubeconfig: valued("FILE", text, "the cluster of this kubeconfig"),
    context: valued("NAME", text, "a context of that kubeconfig other than its current one"),
    "in-cluster": toggle("the cluster that this pod runs in"),
    "connect-timeout": valued(
      "TIME",
      formats.positiveDurationMs,
      "how long to wait for it at start (default 10s)",
    ),
  },
  Serving: {
    port: valued("PORT", port, "default 8888; 0 takes a free one"),
    executorPort: valued("PORT", port, "Fission's name for --port"),
    host: valued("ADDRESS", text, "default 127.0.0.1; with --in-cluster, every interface"),
    invoke: toggle("call functions at /fission-function/ (default: embedded only)"),
    "status-page": toggle("show the live page at /status (default: embedded only)"),
    "status-port": valued("PORT", port, "show it on this port of 127.0.0.1, with no signature"),
  },
  "What it serves": {
    "replace-fission": toggle("use the names of Fission's executor, and take over its objects"),
    name: valued(
      "NAME",
      formats.executorName,
      "keeps its objects apart from others' (default fnexec)",
    ),
    namespaces: valued("A,B", listOf(dnsLabel), "the namespaces to serve (default: default)"),
    "all-namespaces": toggle("serve every namespace"),
    selector: valued("LABELS", labelSelector, "serve only matching Functions and Environments"),
    "leader-election": toggle("serve only while holding a Lease, and stand by otherwise"),
    "lease-namespace": valued("NAME", dnsLabel, "where that Lease is (default: POD_NAMESPACE)"),
    plan: toggle("write nothing: list what a start would change, and exit"),
  },
  Tuning: {
    "keep-alive": valued("POLICY", oneOf("fixed", "learned"), "fixed (default) or learned"),
    "pool-sizing": valued("POLICY", oneOf("fixed", "learned"), "fixed (default) or learned"),
    "max-starts-per-node": valued(
      "N",
      integer(1),
      "how many of a pool's pods start at once on a node",
    ),
    "max-pods-per-environment": valued("N", integer(1), "a pod budget that functions share"),
    "function-resources": toggle("give a pool's pod the CPU and memory of its function"),
    "max-queued": valued("N", integer(1), "callers that may wait per function; more get 429"),
    "scale-on-requests": toggle("scale Deployments on requests in place of an HPA"),
    "service-per-pod": toggle("reach each loaded pod through a Service of its own"),
    "keep-failed-pods": valued("TIME", durationMs, "keep a pod whose load failed, for its logs"),
    "pod-patch": valued("FILE", text, "a PodSpec in YAML, merged into every function pod"),
    "pod-label": entries("KEY=VALUE", "a label for every function pod", true),
    "pod-annotation": entries("KEY=VALUE", "an annotation for every function pod", true),
    "pod-drain": valued(
      "TIME",
      formats.drainSeconds,
      "how long a deleted pod serves on (default 5s)",
    ),
    "sweep-dry-run": toggle("report orphans and leave them"),
  },
  Output: {
    "log-level": valued(
      "LEVEL",
      oneOf("debug", "info", "warn", "error", "silent"),
      "debug, info (default), warn, error or silent",
    ),
    "log-format": valued("FORMAT", oneOf("json", "text"), "json, or text (default when embedded)"),
    "max-metric-functions": valued("N", integer(0), "functions named per metric (default 1000)"),
    help: toggle("show this text"),
  },
};

type Merged<U> = (U extends unknown ? (it: U) => void : never) extends (it: infer I) => void
  ? I
  : never;
type AllFlags = Merged<(typeof SECTIONS)[keyof typeof SECTIONS]>;

/** The flags that were given. */
export type Flags = { [Name in keyof AllFlags]?: AllFlags[Name] extends Flag<infer T> ? T : never };

const FLAGS: Record<string, Flag<unknown>> = Object.assign({}, ...Object.values(SECTIONS));

/** Throws a `UsageError`. */
export function parseFlags(args: string[]): Flags {
  const flags: Record<string, unknown> = {};
  for (const [name, given] of Object.entries(tokenize(args))) {
    const value = FLAGS[name]?.value;
    flags[name] = value ? value.parse(`--${name}`, [given].flat().map(String)) : given;
  }
  return flags;
}

function tokenize(args: string[]): object {
  const options = Object.fromEntries(
    Object.entries(FLAGS).map(([name, { value }]) => [
      name,
      {
        type: value ? "string" : "boolean",
        multiple: value?.repeatable ?? false,
        ...(name === "help" && { short: "h" }),
      } as const,
    ]),
  );
  try {
    return parseArgs({ args, options, allowNegative: true }).values;
  } catch (error) {
    throw new UsageError(messageOf(error));
  }
}

export function helpText(): string {
  const sections = Object.entries(SECTIONS).map(([title, flags]) => {
    const lines = Object.entries<Flag<unknown>>(flags).map(
      ([name, { value, help }]) => `  ${`--${name} ${value?.name ?? ""}`.padEnd(30)}${help}`,
    );
    return [title, ...lines].join("\n");
  });
  return [
    "Usage: executor-server [flags]\n\nStarts, shares and retires the pods of serverless functions.",
    ...sections,
    "A switch is turned off by --no-, as in --no-invoke. The environment variables of Fission's\n" +
      "executor are read too, and flags win over them: see docs/configuration.md.\n",
  ].join("\n\n");
}

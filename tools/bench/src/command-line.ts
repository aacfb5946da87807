import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import type { Row, RunOptions } from "./row.js";
import type { RateLimits } from "./samples.js";

export interface Plan extends RunOptions {
  help: boolean;
  rows: Row[];
  limits: RateLimits[];
  resultsDir: string;
  page: string;
}

const DOCS = fileURLToPath(new URL("../../../docs", import.meta.url));

export function usage(rows: readonly Row[]): string {
  return `Usage: npm run bench -- [options]

  --rows A,B     the rows to measure (default: all); "none" only rewrites the report
  --runs N       runs of each (default 3)
  --limits WHICH the controllers' rate limits: raised or default (default: both)
  --trace DIR    a trace in the format of Azure Functions 2019, for the trace row
  --quick        a small scale, to see that a row works; never written to docs/
  --out DIR      where results go (default: docs/, or with --quick a temporary folder)

FISSION_BIN lists folders that hold Fission's fission-bundle, separated by ":", the newest last.
FISSION_CRDS names a folder of Fission's CRDs, which upstream needs.

${rows.map(({ id, work }) => `  ${id.padEnd(15)}${work}`).join("\n")}`;
}

/** Resolves relative paths against `cwd`. Throws an error that names the bad option. */
export function parsePlan(args: string[], known: readonly Row[], cwd: string): Plan {
  const text = { type: "string" } as const;
  const toggle = { type: "boolean", default: false } as const;
  const { values } = parseArgs({
    args,
    options: {
      rows: text,
      runs: text,
      limits: text,
      trace: text,
      out: text,
      quick: toggle,
      help: toggle,
    },
  });
  const { quick, help } = values;

  const ids = known.map(({ id }) => id);
  const wanted = values.rows === "none" ? [] : (values.rows?.split(",") ?? ids);
  const unknown = wanted.find((id) => !ids.includes(id));
  if (unknown !== undefined) throw new Error(`--rows: "${unknown}" is none of ${ids.join(", ")}`);
  const runs = Number(values.runs ?? (quick ? 1 : 3));
  if (!Number.isInteger(runs) || runs < 1) throw new Error("--runs: must be a whole number from 1");
  const limits = (["default", "raised"] as const).filter((it) => it === (values.limits ?? it));
  if (limits.length === 0) throw new Error("--limits: must be raised or default");
  const out = resolve(cwd, values.out ?? (quick ? join(tmpdir(), "fnexec-bench") : DOCS));
  if (quick && out === DOCS) throw new Error("--out: figures from --quick are not for docs/");

  return {
    help,
    quick,
    runs,
    limits,
    rows: known.filter(({ id }) => wanted.includes(id)),
    trace: values.trace === undefined ? undefined : resolve(cwd, values.trace),
    resultsDir: join(out, "benchmarks"),
    page: join(out, "benchmarks.md"),
  };
}

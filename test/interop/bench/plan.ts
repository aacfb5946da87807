import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { nodeRows } from "./rows.ts";

const DOCS = fileURLToPath(new URL("../../../docs", import.meta.url));
const { BENCH_QUICK, BENCH_RUNS, BENCH_ROWS, BENCH_OUT } = process.env;

const quick = BENCH_QUICK === "1";
const calls = quick ? 1 : 3;
const known = nodeRows({ quick, calls });
const ids = known.map(({ id }) => id);
const wanted = BENCH_ROWS?.split(",") ?? ids;
const unknown = wanted.find((id) => !ids.includes(id));
if (unknown !== undefined) throw new Error(`BENCH_ROWS: "${unknown}" is none of ${ids.join(", ")}`);
const runs = Number(BENCH_RUNS ?? (quick ? 1 : 5));
if (!Number.isInteger(runs) || runs < 1) {
  throw new Error("BENCH_RUNS: must be a whole number from 1");
}
const out = resolve(BENCH_OUT ?? (quick ? join(tmpdir(), "fnexec-bench") : DOCS));
if (quick && out === DOCS) throw new Error("BENCH_OUT: figures from BENCH_QUICK are not for docs/");

/** What the `BENCH_` variables ask for. `calls` is how many single calls make one run. */
export const plan = {
  quick,
  runs,
  calls,
  out,
  rows: known.filter(({ id }) => wanted.includes(id)),
};

import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { atMost, noneOf, ratio } from "../checks.js";
import type { LocalRow } from "../row.js";
import { OURS } from "../samples.js";
import type { Sample } from "../samples.js";

const PROGRAM = fileURLToPath(new URL("../in-process/longest-turns.js", import.meta.url));
/** The default, which is two thirds of the Lease's 15 s. */
const RENEW_DEADLINE_MS = 10_000;

const PHASES = {
  startMs: "start",
  editMs: "an edit of every function's Environment or Secret",
  deletionMs: "mass deletion",
  scrapeMs: "a scrape",
  statusMs: "the status page and debugInfo",
};

export const longestTurns: LocalRow = {
  id: "longest-turns",
  work: "The longest turn of the event loop, with 100,000 functions",
  metrics: {
    ...Object.fromEntries(Object.entries(PHASES).map(([id, label]) => [id, { label, unit: "ms" }])),
    targets: { label: "functions and versions served", unit: "" },
    scrapeMiB: { label: "size of a scrape", unit: "MiB" },
  },
  async measure({ runs, quick }) {
    const samples: Sample[] = [];
    const args = [PROGRAM, String(quick ? 2000 : 100_000)];
    for (let run = 0; run < runs; run++) {
      const { stdout } = await promisify(execFile)(process.execPath, args);
      samples.push(JSON.parse(stdout) as Sample);
    }
    return { "in process": { [OURS]: samples } };
  },
  judge: (figures) => [
    ...Object.entries(PHASES).map(([id, label]) =>
      atMost(`${label}: % the renew deadline`, ratio(figures.ours(id), RENEW_DEADLINE_MS), 0.02),
    ),
    noneOf("every deleted function is forgotten", figures, "functionsLeft"),
  ],
};

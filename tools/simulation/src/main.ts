import { randomInt } from "node:crypto";
import { parseArgs } from "node:util";
import { historyOf, shrink } from "./explore.js";
import { runHistory } from "./run-history.js";

const USAGE = `Usage: npm run simulate -- [options]
  --runs N            how many histories to run (default: 1000)
  --seed S            the first one's seed; the others count up from it (default: random)
  --shrink-seconds N  how long to shrink a failure (default: 60)
  --keep-going        list every failing seed, instead of shrinking the first
  --trace             print all that happened in the shrunk history`;

function readOptions() {
  const { values } = parseArgs({
    options: {
      runs: { type: "string", default: "1000" },
      seed: { type: "string", default: String(randomInt(2 ** 30)) },
      "shrink-seconds": { type: "string", default: "60" },
      "keep-going": { type: "boolean" },
      trace: { type: "boolean" },
      help: { type: "boolean" },
    },
  });
  const count = (name: "runs" | "seed" | "shrink-seconds"): number => {
    if (!/^\d{1,10}$/.test(values[name])) throw new Error(`--${name} must be a whole number`);
    return Number(values[name]);
  };
  return {
    ...values,
    runs: count("runs"),
    seed: count("seed"),
    shrinkMs: count("shrink-seconds") * 1000,
  };
}

async function main(options: ReturnType<typeof readOptions>): Promise<number> {
  const { runs, seed: first } = options;
  let failures = 0;
  console.log(`Running ${runs} histories from seed ${first}`);
  for (let seed = first; seed < first + runs; seed++) {
    const { violation } = await runHistory(historyOf(seed));
    if (seed > first && (seed - first) % 200 === 0) console.log(`${seed - first} done`);
    if (!violation) continue;
    failures++;
    console.log(`Seed ${seed} breaks "${violation.check}": ${violation.detail}`);
    if (options["keep-going"]) continue;
    const history = await shrink(seed, violation.check, options.shrinkMs);
    if (options.trace) console.log((await runHistory(history)).trace.join("\n"));
    console.log(`Shrunk to: ${JSON.stringify(history)}`);
    console.log(`To replay: npm run simulate -- --runs 1 --seed ${seed} --trace`);
    return 1;
  }
  const { user, system } = process.cpuUsage();
  console.log(
    `${runs} histories, ${failures} with a violation, ${Math.round((user + system) / 1e6)} s of CPU`,
  );
  return Math.sign(failures);
}

let options;
try {
  options = readOptions();
} catch (error) {
  console.error(`${(error as Error).message}\n${USAGE}`);
  process.exit(2);
}
// Most of a run's errors are injected, and their stacks cost more than all else.
if (!options.trace) Error.stackTraceLimit = 0;
if (options.help) console.log(USAGE);
else process.exitCode = await main(options);

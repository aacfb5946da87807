import { messageOf } from "@fnexec/core";
import { helpText, parseFlags } from "./settings/flags.js";
import { readSettings } from "./settings/settings.js";
import { UsageError } from "./settings/usage-error.js";

/** npm passes a Ctrl-C on, so that one key press can arrive twice. */
const SAME_SIGNAL_MS = 1000;

/** Aborts at the first SIGTERM or SIGINT. A later one ends the process without draining. */
function shutdownSignal(): AbortSignal {
  const shutdown = new AbortController();
  let firstAt: number | undefined;
  for (const name of ["SIGTERM", "SIGINT"]) {
    process.on(name, () => {
      firstAt ??= performance.now();
      if (performance.now() - firstAt > SAME_SIGNAL_MS) process.exit(1);
      shutdown.abort(new Error(`stopped by ${name}`));
    });
  }
  return shutdown.signal;
}

async function main(): Promise<void> {
  const flags = parseFlags(process.argv.slice(2));
  if (flags.help) return void process.stdout.write(helpText());
  const settings = await readSettings(flags, process.env);
  const signal = shutdownSignal();
  if (flags.plan) await (await import("./plan/plan.js")).printPlan(settings, signal);
  else await (await import("./serve.js")).serve(settings, signal);
}

try {
  await main();
} catch (error) {
  const isUsage = error instanceof UsageError;
  const hint = isUsage ? "See executor-server --help.\n" : "";
  process.stderr.write(`executor-server: ${messageOf(error)}\n${hint}`);
  process.exitCode = isUsage ? 2 : 1;
}
// Open websockets that outlasted the drain would keep the process alive.
process.stdout.write("", () => process.exit());

import { onTestFinished } from "vitest";

/** Beyond this many failures a load ends by itself, so that one that fails at once does not spin. */
const MOST_FAILURES = 20;

/** Makes each call over and over, side by side, until `stop`, which resolves to the failures. */
export function steadyLoad<Answer>(calls: (() => Promise<Answer>)[]) {
  const answers: Answer[] = [];
  const failures: Error[] = [];
  let isRunning = true;
  async function repeat(call: () => Promise<Answer>): Promise<void> {
    while (isRunning && failures.length < MOST_FAILURES) {
      await call().then(
        (answer) => answers.push(answer),
        (error: Error) => failures.push(error),
      );
    }
  }
  const ended = Promise.all(calls.map(repeat)).then(() => failures);
  onTestFinished(() => void (isRunning = false));
  return { answers, failures, stop: () => ((isRunning = false), ended) };
}

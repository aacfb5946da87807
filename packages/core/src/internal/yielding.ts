/**
 * The dearest step, taking in a function, costs about 0.1 ms. Steps are counted rather than timed, so
 * that the order of events does not depend on the machine.
 */
const BATCH_SIZE = 200;

let pausedTasks = 0;

/** Lets timers and I/O run before bulk work goes on. */
export async function yieldToEventLoop(): Promise<void> {
  pausedTasks++;
  await new Promise((resolve) => setImmediate(resolve));
  pausedTasks--;
}

/** Whether some bulk work has yielded and will go on. A manual clock does not move meanwhile. */
export function hasPausedWork(): boolean {
  return pausedTasks > 0;
}

/** Visits the first batch of items synchronously, and yields before each further batch. */
export async function forEachYielding<T>(
  items: Iterable<T>,
  visit: (item: T) => void,
  signal?: AbortSignal,
): Promise<void> {
  let visited = 0;
  for (const item of items) {
    if (++visited % BATCH_SIZE === 0) await yieldToEventLoop();
    if (signal?.aborted) return;
    visit(item);
  }
}

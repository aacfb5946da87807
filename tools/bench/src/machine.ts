import { availableParallelism, cpus, totalmem, type } from "node:os";

/** The hardware and runtime, in one line for a report. */
export function describeMachine(): string {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `${availableParallelism()} cores (${cpus()[0]?.model.trim()}), ${memory}, ${type()}, Node ${process.version}`;
}

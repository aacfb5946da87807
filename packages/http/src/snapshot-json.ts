import type { Executor } from "@fnexec/core";
import { forEachYielding, lazySnapshotOf } from "@fnexec/core/internal";

/** How much text is gathered before it is turned into bytes. */
const CHUNK_LENGTH = 64 * 1024;

/** The executor's snapshot as JSON, made in steps so that many functions do not block the event loop. */
export async function snapshotJson(executor: Executor): Promise<Buffer[]> {
  const { functions, ...rest } = lazySnapshotOf(executor);
  const chunks: Buffer[] = [];
  let text = `${JSON.stringify(rest).slice(0, -1)},"functions":[`;
  let separator = "";
  await forEachYielding(functions, (fn) => {
    text += separator + JSON.stringify(fn);
    separator = ",";
    if (text.length < CHUNK_LENGTH) return;
    chunks.push(Buffer.from(text));
    text = "";
  });
  return [...chunks, Buffer.from(`${text}]}`)];
}

import { KubeError, keyOf, kinds } from "@fnexec/core";
import type { ContainerLogLine, ContainerRef, LogOptions } from "@fnexec/core";
import { quote } from "@fnexec/core/internal";
import {
  DEFAULT_TAIL_LINES,
  MAX_LOG_LINE_LENGTH,
  cutLogLine,
} from "@fnexec/core/internal/pod-access";
import { objectPath, query } from "../api-path.js";
import type { Transport } from "../transport.js";

/** The kubelet puts an RFC 3339 time and a space before each line. */
const TIMESTAMP = /^(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)) /;
/** Enough of a line for its timestamp, and to tell that its text is past the limit. */
const KEPT_LENGTH = MAX_LOG_LINE_LENGTH + 64;

export async function* readLog(
  transport: Transport,
  { pod, container }: ContainerRef,
  { follow = false, tailLines = DEFAULT_TAIL_LINES, since, signal }: LogOptions,
): AsyncGenerator<ContainerLogLine> {
  const what = `get the log of Pod ${keyOf(pod)}`;
  const search = query({
    container,
    follow,
    timestamps: true,
    tailLines: Number.isSafeInteger(tailLines) ? tailLines : undefined,
    sinceTime: since === undefined ? undefined : new Date(since).toISOString(),
  });
  const path = objectPath(kinds.Pod, pod, "log") + search;
  const request = { what, lane: "pods", method: "GET", path, idempotent: true, signal } as const;
  const batches = transport.lines(request, { maxLength: KEPT_LENGTH, mayBeCut: follow });
  for await (const lines of batches) {
    for (const line of lines) {
      signal?.throwIfAborted();
      const [prefix, timestamp] = TIMESTAMP.exec(line) ?? [];
      // A kubelet that fails after it has sent its headers writes the reason into the body.
      if (!prefix) throw new KubeError("server_error", `${what}: ${quote(line, 200)}`);
      const time = Date.parse(timestamp!);
      // The server rounds `sinceTime` down to a second.
      if (time >= (since ?? 0)) yield { time, text: cutLogLine(line.slice(prefix.length)) };
    }
  }
}

import { messageOf } from "@fnexec/core";
import type { Logger } from "@fnexec/core";
import { pino } from "pino";
import type { Settings } from "./settings/settings.js";

/** Logs JSON lines, or for a person at a terminal one short line each. */
export function createLogger({ level, format }: Settings["log"], fd: 1 | 2 = 1): Logger {
  const destination = pino.destination({ fd, sync: true });
  const formatters = { level: (label: string) => ({ level: label }) };
  if (format === "json") return pino({ level, formatters }, destination);
  return pino(
    { level, formatters, base: null, serializers: { err: messageOf } },
    { write: (line) => destination.write(asText(line)) },
  );
}

function asText(line: string): string {
  const { time, level, msg, ...fields } = JSON.parse(line) as Record<string, unknown>;
  const clock = new Date(Number(time)).toTimeString().slice(0, 8);
  const details = Object.entries(fields).map(([name, value]) => {
    const isWord = typeof value === "string" && /^[!-~]+$/.test(value);
    return `${name}=${isWord ? value : JSON.stringify(value)}`;
  });
  return `${[clock, String(level).padEnd(5), String(msg), ...details].join(" ")}\n`;
}

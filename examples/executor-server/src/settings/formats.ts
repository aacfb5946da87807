import { parseLabelSelector, parseQuantity } from "@fnexec/core";
import { isDnsLabel, isDnsSubdomain, quote, parseGoDuration } from "@fnexec/core/internal";
import { UsageError } from "./usage-error.js";

/** One kind of value that a flag or a variable takes. */
export interface Format<T> {
  /** Completes "must be ...". */
  expected: string;
  /** Returns nothing, or throws, if the text is not such a value. */
  parse(text: string): T | undefined;
}

export interface ListenAddress {
  host: string | undefined;
  port: number;
}

/** Returns nothing if the text is not a value of that format. */
export function tryParse<T>(format: Format<T>, text: string): T | undefined {
  try {
    return format.parse(text);
  } catch {
    return undefined;
  }
}

/** Throws a `UsageError` that names the flag or variable. */
export function parseAs<T>(format: Format<T>, name: string, text: string): T {
  const value = tryParse(format, text);
  if (value !== undefined) return value;
  throw new UsageError(`${name} must be ${format.expected}, not ${quote(text)}`);
}

export const text: Format<string> = { expected: "given a value", parse: (it) => it || undefined };

export const boolean: Format<boolean> = {
  expected: "true or false",
  parse: (it) => (/^(1|t|true)$/i.test(it) ? true : /^(0|f|false)$/i.test(it) ? false : undefined),
};

export const executorName: Format<string> = {
  expected: "a lowercase DNS label of at most 20 characters that starts with a letter",
  parse: (it) => (/^[a-z]([a-z0-9-]{0,18}[a-z0-9])?$/.test(it) ? it : undefined),
};

export function integer(min: number, max = Number.MAX_SAFE_INTEGER): Format<number> {
  const range = max === Number.MAX_SAFE_INTEGER ? `of ${min} or more` : `from ${min} to ${max}`;
  return {
    expected: `a whole number ${range}`,
    parse: (it) => (/^\d+$/.test(it) && +it >= min && +it <= max ? Number(it) : undefined),
  };
}

export const port = integer(0, 65_535);

export function decimal(max = Infinity): Format<number> {
  return {
    expected: max === Infinity ? "a number of 0 or more" : `a number from 0 to ${max}`,
    parse: (it) => (/^(?:\d*\.)?\d+$/.test(it) && Number(it) <= max ? Number(it) : undefined),
  };
}

export function oneOf<const T extends string>(...choices: T[]): Format<T> {
  return {
    expected: `one of ${choices.join(", ")}`,
    parse: (it) => choices.find((choice) => choice === it),
  };
}

/** Reads Go's notation for durations, and gives milliseconds. */
export const durationMs: Format<number> = {
  expected: "a duration such as 30s or 1m30s",
  parse: parseGoDuration,
};

export const positiveDurationMs: Format<number> = {
  expected: "a duration above zero, such as 30s or 1m30s",
  parse: (it) => durationMs.parse(it) || undefined,
};

export const quantity: Format<string> = {
  expected: "a quantity such as 10m or 16Mi",
  parse: (it) => (parseQuantity(it) >= 0 ? it : undefined),
};

export const dnsLabel: Format<string> = {
  expected: "up to 63 lowercase letters, digits and inner dashes",
  parse: (it) => (isDnsLabel(it) ? it : undefined),
};

export const objectName: Format<string> = {
  expected: "up to 253 lowercase letters, digits, and inner dashes and dots",
  parse: (it) => (isDnsSubdomain(it) ? it : undefined),
};

export const domainName: Format<string> = {
  expected: "a domain name such as cluster.local",
  parse: (it) => objectName.parse(it.toLowerCase().replace(/\.$/, "")),
};

export const httpUrl: Format<string> = {
  expected: "a URL that starts with http:// or https://",
  parse: (it) => (/^https?:\/\/\S+$/.test(it) && URL.canParse(it) ? it : undefined),
};

export const labelSelector: Format<string> = {
  expected: "a label selector such as team=blue",
  parse(it) {
    parseLabelSelector(it);
    return it;
  },
};

export function listOf<T>(item: Format<T>): Format<T[]> {
  return {
    expected: `a list with commas, each ${item.expected}`,
    parse(it) {
      const parts = it.split(",").map((part) => part.trim());
      const values = parts.filter(Boolean).map((part) => item.parse(part));
      return values.length > 0 && values.every((value) => value !== undefined) ? values : undefined;
    },
  };
}

/** Splits at the first `=`. Only the value may be empty, and only if `allowEmpty` is set. */
export function assignment(form: string, allowEmpty = false): Format<[string, string]> {
  return {
    expected: form,
    parse(it) {
      const at = it.indexOf("=");
      const value = it.slice(at + 1);
      return at > 0 && (allowEmpty || value.trim()) ? [it.slice(0, at), value] : undefined;
    },
  };
}

export const drainSeconds: Format<number> = {
  expected: "a duration in whole seconds, such as 10s, or grace-period",
  parse(it) {
    if (it === "grace-period") return Infinity;
    const seconds = (durationMs.parse(it) ?? NaN) / 1000;
    return Number.isInteger(seconds) ? seconds : undefined;
  },
};

export const listenAddress: Format<ListenAddress> = {
  expected: "a port, or host:port",
  parse(it) {
    const [, bracketed, host, digits = ""] = /^(?:(?:\[(.+)\]|([^:]*)):)?(\d+)$/.exec(it) ?? [];
    const number = port.parse(digits);
    return number === undefined
      ? undefined
      : { host: bracketed || host || undefined, port: number };
  },
};

import { messageOf } from "@fnexec/core";
import { LineCounter, isMap, isNode, isPair, isSeq, parseAllDocuments, visit } from "yaml";
import type { Document } from "yaml";
import { SpecError, specProblem } from "./spec-problem.js";
import type { FieldPath, Locator, SpecProblem } from "./spec-problem.js";

export interface YamlDocument {
  value: unknown;
  at: Locator;
}

/** Parses a file of any number of documents. Empty ones are skipped, broken ones reported. */
export function parseYamlFile(file: string, bytes: Buffer, errors: SpecProblem[]): YamlDocument[] {
  const lineCounter = new LineCounter();
  const lineAt = (offset: number): number => lineCounter.linePos(offset).line;
  const options = { lineCounter, merge: true, prettyErrors: false, logLevel: "error" } as const;
  return [...parseAllDocuments(decode(file, bytes), options)].flatMap((document) => {
    const at: Locator = (path, reason) =>
      specProblem({ file, line: lineAt(offsetOf(document, path)), field: fieldName(path), reason });
    const [error] = document.errors;
    if (error) {
      errors.push(specProblem({ file, line: lineAt(error.pos[0]), reason: error.message }));
      return [];
    }
    keepSpelling(document);
    try {
      const value: unknown = document.toJS();
      // An alias inside its own anchor makes a cycle, which this refuses.
      JSON.stringify(value);
      return value == null ? [] : [{ value, at }];
    } catch (cause) {
      errors.push(at([], messageOf(cause).split("\n")[0]!));
      return [];
    }
  });
}

/** UTF-8, or the UTF-16 that PowerShell's redirection writes. */
function decode(file: string, bytes: Buffer): string {
  const mark = bytes.subarray(0, 2).toString("hex");
  const encoding = mark === "fffe" ? "utf-16le" : mark === "feff" ? "utf-16be" : "utf-8";
  const text = new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, "\n");
  try {
    new TextDecoder(encoding, { fatal: true }).decode(bytes);
    if (!text.includes("\0")) return text;
  } catch {
    // Reported below, with its line.
  }
  const line = text.split("\n").findIndex((it) => it.includes("\0") || it.includes("\ufffd")) + 1;
  throw new SpecError([specProblem({ file, line, reason: "not UTF-8: save the file as UTF-8" })]);
}

/** `1.10` and `007` stay as typed, as the field may be a string. File modes are octal. */
function keepSpelling(document: Document): void {
  visit(document, {
    Scalar(_key, node, ancestors) {
      const { value, source } = node;
      if (typeof value !== "number" || source === undefined || String(value) === source) return;
      const parent = ancestors.at(-1);
      const isMode = isPair(parent) && /mode$/i.test(String(parent.key));
      node.value = isMode ? parseInt(source.replace("o", ""), 8) : source;
    },
  });
}

/** Where the field is written, or else the nearest field above it. */
function offsetOf(document: Document, path: FieldPath): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const step of path) {
    const name = String(step).toLowerCase();
    const pair = isMap(node) && node.items.find((it) => String(it.key).toLowerCase() === name);
    node = pair ? pair.value : isSeq(node) ? node.items[Number(name)] : undefined;
    const start = pair ? pair.key : node;
    if (!isNode(start)) break;
    offset = start.range?.[0] ?? offset;
  }
  return offset;
}

function fieldName(path: FieldPath): string | undefined {
  const steps = path.map((it) => (typeof it === "number" ? `[${it}]` : `.${String(it)}`));
  return steps.join("").slice(1) || undefined;
}

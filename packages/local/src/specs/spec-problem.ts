/** Something wrong with a spec folder, or worth knowing about it. */
export interface SpecProblem {
  file: string;
  line?: number;
  /** Such as `spec.concurrency`. */
  field?: string;
  reason: string;
  /** All of the above: `file:line: field: reason`. */
  message: string;
}

/** The keys and indexes that lead to a field, such as `["spec", "secrets", 0]`. */
export type FieldPath = readonly PropertyKey[];

/** Makes a problem about one field of a document. */
export type Locator = (path: FieldPath, reason: string) => SpecProblem;

export function specProblem(place: Omit<SpecProblem, "message">): SpecProblem {
  const { file, line, field, reason } = place;
  const message = [line ? `${file}:${line}` : file, field, reason].filter(Boolean).join(": ");
  return { ...place, message };
}

/** A spec folder that cannot be used as it is. The message has a line for each problem. */
export class SpecError extends Error {
  override readonly name = "SpecError";
  readonly code = "invalid_spec";
  readonly problems: readonly SpecProblem[];

  constructor(problems: readonly SpecProblem[]) {
    super(problems.map((it) => it.message).join("\n"));
    this.problems = problems;
  }
}

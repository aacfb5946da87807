/** One check of a conformance suite, for any test runner: `for (c of cases) test(c.name, c.run)`. */
export interface ConformanceCase {
  readonly name: string;
  /** Rejects with an assertion error if the subject does not conform. */
  readonly run: () => Promise<void>;
}

/** One check of a conformance suite, for any test runner: `for (c of cases) test(c.name, c.run)`. */
export interface ConformanceCase {
  readonly name: string;
  /** Rejects with an assertion error if the subject does not conform. */
  readonly run: () => Promise<void>;
}

/** One case for each check of each group, named `group: check`. */
export function casesOf<Check>(
  groups: Record<string, Record<string, Check>>,
  run: (check: Check) => Promise<void>,
): ConformanceCase[] {
  return Object.entries(groups).flatMap(([group, checks]) =>
    Object.entries(checks).map(([name, check]) => ({
      name: `${group}: ${name}`,
      run: () => run(check),
    })),
  );
}

import type { Metric, Registry } from "prom-client";

/** Prometheus' default buckets. */
const BOUNDS_SECONDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, Infinity];
const DURATION = "http_requests_duration_seconds";

interface Sample {
  labels: Record<string, string | number>;
  value: number;
  metricName?: string;
}

/** The requests of one route and method. */
export class RequestTally {
  inFlight = 0;
  seconds = 0;
  readonly byStatus = new Map<number, number>();
  /** Not cumulative. */
  readonly byBucket = BOUNDS_SECONDS.map(() => 0);

  /** Returns what `end` needs. */
  begin(): number {
    this.inFlight++;
    return performance.now();
  }

  end(status: number, startedAt: number): void {
    const seconds = (performance.now() - startedAt) / 1000;
    let bucket = 0;
    while (seconds > BOUNDS_SECONDS[bucket]!) bucket++;
    this.byBucket[bucket]!++;
    this.seconds += seconds;
    this.byStatus.set(status, (this.byStatus.get(status) ?? 0) + 1);
    this.inFlight--;
  }
}

/**
 * Fission's `http_requests_*` metrics. prom-client hashes and checks labels at every update, so
 * requests are counted in plain numbers, which become samples only when scraped.
 */
export class RequestMetrics {
  static readonly #byRegistry = new WeakMap<Registry, RequestMetrics>();
  /** By route, then method. Both are bounded: Node's parser knows a fixed set of methods. */
  readonly #tallies = new Map<string, Map<string, RequestTally>>();

  /** The one instance of a registry. */
  static in(registry: Registry): RequestMetrics {
    const metrics = this.#byRegistry.get(registry) ?? new RequestMetrics(registry);
    this.#byRegistry.set(registry, metrics);
    return metrics;
  }

  private constructor(registry: Registry) {
    const register = (
      [name, type, help]: [string, string, string],
      samplesOf: (tally: RequestTally, labels: Sample["labels"]) => Sample[],
    ): void => {
      const description = { name, type, help, aggregator: "sum" };
      const values = (): Sample[] =>
        [...this.#tallies].flatMap(([path, byMethod]) =>
          [...byMethod].flatMap(([method, tally]) => samplesOf(tally, { path, method })),
        );
      const get = (): object => ({ ...description, values: values() });
      const reset = (): void => this.#tallies.clear();
      registry.registerMetric({ ...description, get, reset } as unknown as Metric);
    };
    register(["http_requests_total", "counter", "Requests answered."], (tally, labels) =>
      [...tally.byStatus].map(([code, value]) => ({ labels: { ...labels, code }, value })),
    );
    register(
      ["http_requests_in_flight", "gauge", "Requests not yet answered."],
      (tally, labels) => [{ labels, value: tally.inFlight }],
    );
    register([DURATION, "histogram", "Time from a request to its answer."], histogramOf);
  }

  tallyOf(path: string, method: string): RequestTally {
    let byMethod = this.#tallies.get(path);
    if (!byMethod) this.#tallies.set(path, (byMethod = new Map()));
    let tally = byMethod.get(method);
    if (!tally) byMethod.set(method, (tally = new RequestTally()));
    return tally;
  }
}

function histogramOf({ byBucket, seconds }: RequestTally, labels: Sample["labels"]): Sample[] {
  let count = 0;
  const buckets = BOUNDS_SECONDS.map((bound, index) => ({
    metricName: `${DURATION}_bucket`,
    labels: { le: bound === Infinity ? "+Inf" : bound, ...labels },
    value: (count += byBucket[index]!),
  }));
  return [
    ...buckets,
    { metricName: `${DURATION}_sum`, labels, value: seconds },
    { metricName: `${DURATION}_count`, labels, value: count },
  ];
}

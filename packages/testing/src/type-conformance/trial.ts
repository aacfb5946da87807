import assert from "node:assert/strict";
import { EXECUTOR_TYPE_ANNOTATION, ignoring, kinds, ownNaming, ownerOf } from "@fnexec/core";
import type {
  Executor,
  ExecutorType,
  FunctionResource,
  FunctionSpec,
  KubeObject,
  Lease,
  NamespacedName,
  Pod,
  ResourceKind,
  ServiceSnapshot,
  StrategyHost,
} from "@fnexec/core";
import { MemoryCatalog, createExecutor } from "@fnexec/executor";
import { injectFaults } from "../faults/inject-faults.js";
import type { FaultyKube } from "../faults/inject-faults.js";
import type { ConformanceCluster, ExecutorTypeConformanceOptions } from "./options.js";
import type { Pace } from "./pace.js";

const EXECUTOR_NAME = "conformance";
const CODE = `module.exports = async () => ({ status: 200, body: "ok" });`;
const WORKLOADS = [kinds.Deployment, kinds.Pod, kinds.Service, kinds.HorizontalPodAutoscaler];
/** How many steps in a row must pass without a write before the strategy counts as at rest. */
const QUIET_STEPS = 4;

/** Checks by name. */
export type Checks = Record<string, (trial: Trial) => Promise<void>>;

/**
 * What one check works with: an executor that has only the strategy under test, in a namespace of
 * its own. Functions come from memory and own nothing, so Kubernetes cleans up after nobody.
 */
export class Trial {
  readonly catalog = new MemoryCatalog();
  /** The executor's client. The trial's own reads bypass it. */
  api!: FaultyKube;
  readonly cluster: ConformanceCluster;
  readonly namespace: string;
  /** The Environment that functions name. */
  readonly environment: NamespacedName;
  readonly pace: Pace;
  /** These three are replaced by each `start`. */
  executor!: Executor;
  host!: StrategyHost;
  type!: ExecutorType;
  readonly #options: ExecutorTypeConformanceOptions;

  constructor(
    options: ExecutorTypeConformanceOptions,
    { cluster, namespace, pace }: Pick<Trial, "cluster" | "namespace" | "pace">,
  ) {
    this.#options = options;
    this.cluster = cluster;
    this.namespace = namespace;
    this.environment = { namespace, name: "runtime" };
    this.pace = pace;
  }

  /** Creates the Environment and, if the cluster has its CRD, the Package `code`. */
  async prepare(): Promise<void> {
    const { namespace, environment, cluster } = this;
    this.api = injectFaults((await cluster.executorKube?.(namespace)) ?? cluster.kube);
    const spec = { version: 3, runtime: { image: "node-env" }, poolsize: 1 };
    this.catalog.putEnvironment({
      ...environment,
      spec: { ...spec, terminationGracePeriod: 0, ...this.#options.environmentSpec },
    });
    const metadata = { namespace, name: "code" };
    const deployment = { type: "literal", literal: Buffer.from(CODE).toString("base64") };
    const draft = { metadata, spec: { environment, deployment } };
    if (!(await ignoring(cluster.kube.create(kinds.Package, draft), "not_found"))) return;
    const built = { status: { buildstatus: "none" } };
    await cluster.kube.patch(kinds.Package, metadata, built, { subresource: "status" });
  }

  async start(): Promise<void> {
    const definition = this.#options.type;
    const create = (host: StrategyHost) => (this.type = definition.create((this.host = host)));
    this.executor = createExecutor({
      name: EXECUTOR_NAME,
      kube: this.api,
      network: this.cluster.network,
      catalog: this.catalog,
      clock: this.pace.clock,
      namespaces: [this.namespace],
      types: [{ name: definition.name, uses: definition.uses, create }],
    });
    await this.executor.start({ signal: this.pace.signal });
  }

  /** Creates or edits a function. */
  deploy(name: string, spec: FunctionSpec = {}): FunctionResource {
    const { namespace } = this;
    return this.catalog.putFunction({
      namespace,
      name,
      annotations: { [EXECUTOR_TYPE_ANNOTATION]: this.#options.type.name },
      spec: {
        environment: this.environment,
        package: { packageref: { namespace, name: "code" } },
        idletimeout: 3600,
        ...this.#options.functionSpec,
        ...spec,
      },
    });
  }

  acquire({ metadata }: FunctionResource, signal = this.pace.signal): Promise<Lease> {
    return this.executor.acquire(metadata, { signal, affinityKey: this.#options.affinityKey });
  }

  /** Fails unless the function answers. */
  async call({ metadata }: FunctionResource): Promise<void> {
    const options = { signal: this.pace.signal, affinityKey: this.#options.affinityKey };
    const response = await this.executor.fetch(metadata, "/", options);
    const text = await response.text();
    assert.ok(response.ok, `${metadata.name} answered ${response.status}: ${text}`);
  }

  /** A function that has answered once, with the strategy at rest. */
  async serving(name: string): Promise<FunctionResource> {
    const fn = this.deploy(name);
    await this.call(fn);
    await this.rest();
    return fn;
  }

  /** Resolves when every Deployment has its pods, nothing drains, and writes have ceased. */
  async rest(): Promise<void> {
    let [seen, quietSteps] = [-1, 0];
    await this.pace.eventually(async () => {
      await this.executor.settled({ signal: this.pace.signal });
      const isRolling = (await this.list(kinds.Deployment)).some(
        ({ metadata, spec, status = {} }) =>
          status.observedGeneration !== metadata.generation ||
          (status.readyReplicas ?? 0) !== spec.replicas,
      );
      const writes = this.writes().length;
      quietSteps = writes === seen && !isRolling ? quietSteps + 1 : 0;
      seen = writes;
      assert.ok(!isRolling, "a Deployment does not get its pods");
      assert.ok(quietSteps >= QUIET_STEPS, `it keeps writing: ${this.writes().at(-1)}`);
    });
  }

  writes(): string[] {
    return this.api.calls.filter((it) => it.write).map((it) => `${it.verb} ${it.kind}`);
  }

  servicesOf({ metadata }: FunctionResource): ServiceSnapshot[] {
    const { functions } = this.executor.snapshot();
    return functions.find(({ uid }) => uid === metadata.uid)?.services ?? [];
  }

  /** What is not being deleted. */
  async list<T extends KubeObject>(kind: ResourceKind<T>): Promise<T[]> {
    const { items } = await this.cluster.kube.list(kind, { namespace: this.namespace });
    return items.filter(({ metadata }) => !metadata.deletionTimestamp);
  }

  /** Of the usual kinds, and of any other that the strategy owns. */
  async objects(): Promise<KubeObject[]> {
    const all = new Map([...WORKLOADS, ...(this.type.owns ?? [])].map((it) => [it.kind, it]));
    return (await Promise.all([...all.values()].map((kind) => this.list(kind)))).flat();
  }

  async objectsOf(fn: FunctionResource): Promise<KubeObject[]> {
    return (await this.objects()).filter((object) => belongsTo(fn, object));
  }

  async podsOf(fn: FunctionResource): Promise<Pod[]> {
    return (await this.list(kinds.Pod)).filter((pod) => belongsTo(fn, pod));
  }
}

/** For messages and comparisons. */
export function namesOf(objects: KubeObject[]): string[] {
  return objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`).sort();
}

function belongsTo(fn: FunctionResource, object: KubeObject): boolean {
  return ownerOf(ownNaming(EXECUTOR_NAME), "function", object)?.uid === fn.metadata.uid;
}

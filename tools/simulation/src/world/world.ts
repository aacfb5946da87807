import { inspect } from "node:util";
import { kinds, messageOf, silentLogger } from "@fnexec/core";
import type { KubeObject, Pod, ResourceKind, Service } from "@fnexec/core";
import { startLocalCluster } from "@fnexec/local";
import type { LocalCluster, StoreWrite } from "@fnexec/local";
import { checkStopped } from "../checks/lifecycle.js";
import { checkWrite } from "../checks/writes.js";
import type { History, Setup } from "../history.js";
import { Callers } from "./callers.js";
import { Instance } from "./instance.js";
import { Journal } from "./journal.js";
import { named, naming } from "./names.js";
import { PodFacts } from "./pod-facts.js";
import { TurnClock } from "./turn-clock.js";
import { BROKEN_IMAGE, User } from "./user.js";

const WORKLOAD_KINDS: ResourceKind[] = [
  kinds.Pod,
  kinds.Deployment,
  kinds.Service,
  kinds.HorizontalPodAutoscaler,
];

/** A cluster, its user, executors and callers, and the truth about all of them. */
export class World {
  readonly setup: Setup;
  readonly clock = new TurnClock();
  readonly journal = new Journal(this.clock);
  readonly callers = new Callers(this);
  cluster!: LocalCluster;
  user!: User;
  /** The latest process in each of the executor's one or two places. */
  readonly instances: Instance[] = [];
  /** Every pod that there has been, by UID, and every Service, by the host that reaches it. */
  readonly pods = new Map<string, PodFacts>();
  readonly services = new Map<string, Service>();
  /** By name: the cluster's version at the Environment's last change. */
  readonly environmentChanges = new Map<string, number>();
  /** The UIDs of what was edited or deleted by hand; for a pod's own Service, the pod's. */
  readonly damagedByHand = new Set<string>();
  /** Whose call the API server is carrying out. */
  writer: Instance | undefined;
  /** The last call of an executor that was neither a watch nor for the Lease. */
  lastCall = { at: 0, description: "", inWindow: 0 };
  /** Each ends one fault. */
  readonly remedies: (() => void)[] = [];
  /** How many places are kept filled. */
  places: number;
  #launches = 0;

  private constructor(setup: Setup) {
    this.setup = setup;
    this.places = setup.twoExecutors ? 2 : 1;
  }

  static async create(history: History): Promise<World> {
    const { seed = 0, setup = {}, functions } = history;
    const world = new World(setup);
    const cluster = (world.cluster = await startLocalCluster({
      clock: world.clock,
      seed,
      pods: { startMs: setup.podStartMs, reuseIps: setup.reuseIps },
      logger: { ...silentLogger, error: (...logged) => world.loggedError(logged) },
    }));
    cluster.store.onWrite((write) => world.#written(write));
    cluster.pods.failImage(BROKEN_IMAGE);
    const user = (world.user = new User(cluster, setup, functions.length));
    await user.addBystanders();
    await user.putPackage();
    await user.putSecret();
    await user.putEnvironment("plain");
    if (JSON.stringify(history).includes('"shared"')) await user.putEnvironment("shared");
    for (const [index, shape] of functions.entries()) await user.putFunction(`f${index}`, shape);
    for (let place = 0; place < world.places; place++) world.#launch(place);
    return world;
  }

  get running(): Instance[] {
    return this.instances.filter((it) => it.isRunning);
  }

  /** The first that is ready. Without an election, two can be. */
  get leader(): Instance | undefined {
    return this.running.find((it) => it.executor.state === "ready");
  }

  /** The name of the instance that the Lease on the cluster names. */
  get leaseHolder(): string | undefined {
    return this.cluster.store.get(kinds.Lease, named(naming.leaseName))?.spec.holderIdentity;
  }

  /** What the executors have on the cluster. */
  get ownObjects(): KubeObject[] {
    return WORKLOAD_KINDS.flatMap((kind) => this.cluster.store.list(kind)).filter(
      ({ metadata }) => metadata.labels?.["fnexec/executor"] === naming.labels["fnexec/executor"],
    );
  }

  async advance(durationMs = 0): Promise<void> {
    await this.clock.advance(durationMs);
    this.clock.turn++;
  }

  crash(instance: Instance, atAwait: number, downMs: number): void {
    instance.lifeline.cutAfter(atAwait, () => {
      this.journal.note(`${instance.name} crashes`);
      this.#replace(instance, downMs);
    });
  }

  stop(instance: Instance, downMs: number): void {
    void instance.executor.stop({ drainTimeoutMs: 2000 }).then(() => {
      this.clock.setTimer(() => checkStopped(this, instance), 0);
      this.#replace(instance, downMs);
    });
  }

  loggedError(logged: unknown[]): void {
    this.journal.fail("nothing throws", inspect(logged));
  }

  /** As a Deployment would, this replaces a process that fails to start. */
  #launch(place: number): void {
    if (place >= this.places || this.instances[place]?.isRunning) return;
    const instance = (this.instances[place] = new Instance(this, `e${++this.#launches}`));
    instance.executor.start().catch((error: unknown) => {
      this.journal.note(`${instance.name} failed to start: ${messageOf(error)}`);
      this.clock.setTimer(() => this.#launch(place), 1000);
    });
  }

  #replace(instance: Instance, downMs: number): void {
    const place = this.instances.indexOf(instance);
    if (place >= 0) this.clock.setTimer(() => this.#launch(place), downMs);
  }

  #written(write: StoreWrite): void {
    const { type, kind, object, by } = write;
    const { uid, name, namespace, resourceVersion, deletionTimestamp } = object.metadata;
    const writer = by === "client" ? this.writer : undefined;
    if (kind.kind !== "Lease" && (writer || (kind.kind === "Pod" && type !== "MODIFIED"))) {
      const verb = deletionTimestamp && type === "MODIFIED" ? "DELETING" : type;
      this.journal.note(`${writer?.name ?? "cluster"} ${verb} ${kind.kind} ${name}`);
    }
    if (writer) checkWrite(this, writer, write);
    if (kind.kind === kinds.Environment.kind) {
      this.environmentChanges.set(name, Number(resourceVersion));
    }
    if (kind.kind === kinds.Service.kind) {
      this.services.set(`${name}.${namespace}`, object as Service);
    }
    if (kind.kind !== kinds.Pod.kind) return;
    if (type === "ADDED") this.pods.set(uid, new PodFacts(object as Pod, Number(resourceVersion)));
    this.pods.get(uid)!.update(object as Pod, type === "DELETED");
  }
}

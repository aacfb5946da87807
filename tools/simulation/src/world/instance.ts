import { container } from "@fnexec/container";
import { directNetwork, messageOf, silentLogger } from "@fnexec/core";
import type { Catalog, Executor, ExecutorTypeDefinition, LeaseEnded, Logger } from "@fnexec/core";
import { createExecutor } from "@fnexec/executor";
import { newdeploy } from "@fnexec/newdeploy";
import { demandSizing, poolmgr } from "@fnexec/poolmgr";
import { fixedKeepAlive, learnedKeepAlive } from "@fnexec/reaper";
import { warmstart } from "@fnexec/warmstart";
import { checkStepDown } from "../checks/lifecycle.js";
import { checkRemoval } from "../checks/retirements.js";
import { appCatalog } from "./app-catalog.js";
import { Callbacks } from "./callbacks.js";
import { Connection } from "./connection.js";
import { groupOf } from "./groups.js";
import { Lifeline } from "./lifeline.js";
import { MAX_COLD_STARTS } from "./neighbours.js";
import type { Process, Term } from "./records.js";
import { standInSpecializer } from "./specializer.js";
import { START_TIMEOUT_MS } from "./timeouts.js";
import type { Facts } from "./facts.js";

/** More removals than this mean a loop. Such a loop makes no API call, so no other check sees it. */
const MOST_REMOVALS = 2000;

const EVENTS = [
  "state",
  "coldStart",
  "waited",
  "podEnded",
  "serviceAdded",
  "serviceRemoved",
  "functionFailed",
  "functionRemoved",
  "functionService",
  "orphan",
  "warning",
] as const;

/** Runs one real executor, and checks what it reports. */
export class Instance implements Process {
  readonly name: string;
  readonly lifeline: Lifeline;
  readonly callbacks = new Callbacks();
  readonly connection: Connection;
  readonly executor: Executor;
  readonly catalog: Catalog | undefined;
  readonly bills: LeaseEnded[] | undefined;
  grantCount = 0;
  termCount = 0;
  term!: Term;
  readonly #world: Facts;
  readonly #replace: (downMs: number) => void;

  constructor(world: Facts, name: string, replace: (downMs: number) => void) {
    const { setup, journal } = world;
    const { callbacks } = this;
    this.#replace = replace;
    this.name = name;
    this.#world = world;
    this.lifeline = new Lifeline(world.clock, () => journal.fail("7 no loop spins", name));
    this.connection = new Connection(world, this);
    const logger: Logger = { ...silentLogger, error: (...logged) => world.loggedError(logged) };
    const policy = setup.learnedKeepAlive ? learnedKeepAlive() : fixedKeepAlive();
    const limits = { maxPods: setup.groupPods, maxRequests: setup.groupRequests };
    const hasGroups = Boolean(setup.groupPods || setup.groupRequests);
    this.catalog = setup.versions ? appCatalog(world, this) : undefined;
    this.executor = createExecutor({
      catalog: this.catalog,
      groups: hasGroups
        ? { of: (fn) => groupOf(fn.metadata.name), limits: () => limits }
        : undefined,
      kube: this.connection.kube,
      clock: this.lifeline,
      logger: callbacks.wrap("logger", logger, ["debug", "info", "warn", "error"]),
      network: callbacks.wrap("network", directNetwork, ["resolve"]),
      types: this.#strategies(),
      keepAlive: callbacks.wrap("keepAlive", policy, ["recordCall", "plan", "forget"]),
      leaderElection: setup.election
        ? { namespace: "default", identity: name, retryMs: 4000 }
        : undefined,
      finalizer: setup.finalizer && !setup.versions,
      ownerReferences: !setup.withoutOwnerReferences,
      maxQueued: 10,
      maxColdStarts: setup.neighbours ? MAX_COLD_STARTS : undefined,
    });
    // These come first, so the checks below go blind if a throw stops the other listeners.
    for (const event of EVENTS) this.executor.on(event, () => callbacks.throwIfBroken("listeners"));
    if (hasGroups) {
      this.bills = [];
      this.executor.on("leaseEnded", () => callbacks.throwIfBroken("listeners"));
      this.executor.on("leaseEnded", (event) => this.bills!.push(event));
    }
    this.executor.on("functionFailed", ({ function: { uid }, error }) => {
      if (error.code === "load_failed") this.#noteFailedLoad(uid);
    });
    let wasReady = false;
    this.executor.on("state", ({ state }) => {
      journal.note(`${name} is ${state}`);
      if (wasReady && state === "standby") checkStepDown(world, this);
      wasReady = state === "ready";
    });
    this.executor.on("serviceAdded", (state) => this.term.services.add(state));
    let removals = 0;
    this.executor.on("serviceRemoved", ({ state, reason }) => {
      if (++removals > MOST_REMOVALS) {
        journal.fail(
          "7 no loop spins",
          `${name} removes ${state.service.object.name} again and again`,
        );
        this.lifeline.cut();
      }
      journal.note(`${name} removes ${state.service.object.name}: ${reason}`);
      if (this.term.services.delete(state) && !this.lifeline.isCut) {
        checkRemoval(world, this.term, state, reason);
      }
    });
    this.executor.on("warning", ({ message, error }) =>
      journal.note(`${name} warns: ${message}: ${messageOf(error)}`),
    );
  }

  get isRunning(): boolean {
    return !this.lifeline.isCut && !["stopping", "stopped"].includes(this.executor.state);
  }

  crash(atAwait: number, downMs: number): void {
    this.lifeline.cutAfter(atAwait, () => {
      this.#world.journal.note(`${this.name} crashes`);
      this.#replace(downMs);
    });
  }

  #noteFailedLoad(uid: string): void {
    const { generation } = this.executor.snapshot().functions.find((it) => it.uid === uid) ?? {};
    const { failedLoads } = this.term;
    const key = `${uid}/${generation}`;
    if (!failedLoads.has(key)) failedLoads.set(key, this.#world.clock.now());
  }

  /** Each process is a new release with other sidecar images, unless two run without an election. */
  #strategies(): ExecutorTypeDefinition[] {
    const { setup } = this.#world;
    const release = setup.twoExecutors && !setup.election ? "1" : this.name;
    const common = { startTimeoutMs: START_TIMEOUT_MS };
    const sizing = demandSizing({ windowMs: 10_000 });
    const first = poolmgr({
      ...common,
      ...(setup.addressing && { [setup.addressing]: true }),
      specializer: (host) =>
        this.callbacks.wrap(
          "specializer",
          standInSpecializer(this.#world, this.#beginTerm(host.instanceId), release),
          ["preparePod", "prepareNamespace", "check", "specialize"],
        ),
      sizing: setup.demandSizing
        ? (environment) => {
            this.callbacks.throwIfBroken("sizer");
            return this.callbacks.wrap("sizer", sizing(environment), [
              "claimed",
              "refilled",
              "size",
            ]);
          }
        : undefined,
      maxPodsPerEnvironment: setup.podBudget,
      maxExtraPods: 4,
      maxStartsPerNode: setup.startsPerNode,
      websocketEvents: false,
    });
    const fetcher = { image: `fetcher:${release}` };
    const second = newdeploy({ ...common, fetcher, createFetcherAccount: false });
    return [first, second, container(common), warmstart({ first, second })];
  }

  #beginTerm(id: string): Term {
    this.termCount++;
    this.term = {
      id,
      instance: this,
      services: new Set(),
      loading: new Set(),
      released: [],
      failedLoads: new Map(),
      avoided: new Map(),
    };
    return this.term;
  }
}

import { container } from "@fnexec/container";
import { messageOf, silentLogger } from "@fnexec/core";
import type { Executor, ExecutorTypeDefinition, ServiceState } from "@fnexec/core";
import { createExecutor } from "@fnexec/executor";
import { newdeploy } from "@fnexec/newdeploy";
import { demandSizing, poolmgr } from "@fnexec/poolmgr";
import { learnedKeepAlive } from "@fnexec/reaper";
import { warmstart } from "@fnexec/warmstart";
import { checkStepDown } from "../checks/lifecycle.js";
import { checkRemoval } from "../checks/retirements.js";
import type { Grant } from "./callers.js";
import { Connection } from "./connection.js";
import { Lifeline } from "./lifeline.js";
import type { PodFacts } from "./pod-facts.js";
import { standInSpecializer } from "./specializer.js";
import { START_TIMEOUT_MS } from "./timeouts.js";
import type { World } from "./world.js";

/** One term of leadership, within which leases and limits are exact. */
export interface Term {
  id: string;
  instance: Instance;
  services: Set<ServiceState>;
  loading: Set<{ functionUid: string; pod: PodFacts; signal: AbortSignal }>;
  released: Grant[];
}

/** Far more than any history calls for. Such a loop makes no call, so no other check sees it. */
const MOST_REMOVALS = 2000;

/** One executor process. */
export class Instance {
  readonly name: string;
  readonly lifeline: Lifeline;
  readonly connection: Connection;
  readonly executor: Executor;
  term!: Term;
  readonly #world: World;

  constructor(world: World, name: string) {
    const { setup, journal } = world;
    this.name = name;
    this.#world = world;
    this.lifeline = new Lifeline(world.clock, () => journal.fail("7 no loop spins", name));
    this.connection = new Connection(world, this);
    this.executor = createExecutor({
      kube: this.connection.kube,
      clock: this.lifeline,
      logger: { ...silentLogger, error: (...logged) => world.loggedError(logged) },
      types: this.#strategies(),
      keepAlive: setup.learnedKeepAlive ? learnedKeepAlive() : undefined,
      leaderElection: setup.election
        ? { namespace: "default", identity: name, retryMs: 4000 }
        : undefined,
      finalizer: setup.finalizer,
      ownerReferences: !setup.withoutOwnerReferences,
      maxQueued: 10,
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

  /** Each instance is another release, with other sidecar images, unless two run unelected. */
  #strategies(): ExecutorTypeDefinition[] {
    const { setup } = this.#world;
    const release = setup.twoExecutors && !setup.election ? "1" : this.name;
    const common = { startTimeoutMs: START_TIMEOUT_MS };
    const first = poolmgr({
      ...common,
      ...(setup.addressing && { [setup.addressing]: true }),
      specializer: (host) =>
        standInSpecializer(this.#world, this.#beginTerm(host.instanceId), release),
      sizing: setup.demandSizing ? demandSizing({ windowMs: 10_000 }) : undefined,
      maxPodsPerEnvironment: setup.podBudget,
      maxExtraPods: 4,
      websocketEvents: false,
    });
    const fetcher = { image: `fetcher:${release}` };
    const second = newdeploy({ ...common, fetcher, createFetcherAccount: false });
    return [first, second, container(common), warmstart({ first, second })];
  }

  #beginTerm(id: string): Term {
    const records = { services: new Set<never>(), loading: new Set<never>(), released: [] };
    return (this.term = { id, instance: this, ...records });
  }
}

import { abortable, ExecutorError, parseAddress, sleep } from "@fnexec/core";
import type { SpecializeRequest, Specializer } from "@fnexec/core";
import { checkGroupPods } from "../checks/groups.js";
import { checkLoad } from "../checks/loads.js";
import { appBug } from "./callbacks.js";
import type { Term } from "./records.js";
import { restartsOf } from "./pod-facts.js";
import type { Load, PodFacts } from "./pod-facts.js";
import type { Facts } from "./facts.js";

/** Loads into whichever pool pod answers at the dialled address, as on a real network. */
export function standInSpecializer(world: Facts, term: Term, release: string): Specializer {
  return {
    preparePod: (pod) => ({
      ...pod,
      containers: [...pod.containers, { name: "loader", image: `loader:${release}` }],
    }),
    async check() {},
    async prepareNamespace() {},
    async untilLoadable(_pod, signal) {
      const { bootMs } = world.setup;
      if (bootMs) await term.instance.lifeline.call(() => sleep(world.clock, bootMs, signal));
    },
    specialize: (request) =>
      term.instance.lifeline.call(() => abortable(load(world, term, request), request.signal)),
  };
}

/** A load runs to its end even if the executor stops waiting for it. */
async function load(world: Facts, term: Term, request: SpecializeRequest): Promise<void> {
  const { metadata, spec, version } = request.fn;
  const { uid: loadedAs, generation = 1 } = metadata;
  const name = version ? `${version.function.name}:${version.name}` : metadata.name;
  const functionUid = world.user.releases.target(name)?.metadata.uid ?? loadedAs;
  request.signal.throwIfAborted();
  const meant = world.pods.get(request.pod.metadata.uid)!;
  const reached = podAt(world, parseAddress(request.addressOf(8000)).host);
  world.journal.note(
    `${term.instance.name} loads ${name}/${generation} into ${meant.name}, reaching ${reached?.name}`,
  );
  meant.dialledBy.add(term);
  if (!reached) throw new Error("connection refused");

  const restarts = restartsOf(reached.pod);
  const secret = world.user.secret;
  const code = spec.package?.packageref?.resourceversion;
  const what = { functionUid, loadedAs, generation, code, secret };
  const call: Load = { ...what, term, restarts: restartsOf(meant.pod), hasSucceeded: false };
  checkLoad(world, term, call, meant, reached);
  checkGroupPods(world, term, name);
  meant.loads.push(call);
  if (reached !== meant) reached.strayLoads.push(call);
  const loading = { functionUid, functionName: name, pod: meant, signal: request.signal };
  term.loading.add(loading);
  if (world.setup.loadMs) await sleep(world.clock, world.setup.loadMs);
  term.loading.delete(loading);

  if (podAt(world, reached.ip ?? "") !== reached || restartsOf(reached.pod) !== restarts) {
    throw new Error("connection reset");
  }
  const flaw = world.user.shapesOf(functionUid, generation)[0]?.flaw;
  if (flaw === "specializer") throw appBug("specializer");
  if (flaw === "code") {
    throw new ExecutorError("SyntaxError", { code: "load_failed", phase: "load" });
  }
  call.hasSucceeded = true;
}

function podAt({ cluster, pods }: Facts, host: string): PodFacts | undefined {
  const pod = cluster.pods.at(host) ?? cluster.pods.behind(host)[0];
  const facts = pod && pods.get(pod.metadata.uid);
  return facts?.isPooled ? facts : undefined;
}

import { edit } from "./break.js";
import type { Break } from "./break.js";

const WAIT = "fscache/dist/wait-in-lane.js";
const PLANNER = "fscache/dist/starts/start-planner.js";

/** In the order of the invariants. */
const ONE_FOR_EACH_INVARIANT = [
  {
    what: "The claim has no resourceVersion precondition",
    edits: [edit("poolmgr/dist/start/claim.js", "{ resourceVersion, ...change }", "change")],
  },
  {
    what: "The planner starts one service more than there is room for",
    edits: [
      edit(PLANNER, "return maxServicesPerKey - ", "return 1 + maxServicesPerKey - "),
      edit(PLANNER, "limits.maxServices - ", "limits.maxServices + 1 - "),
    ],
  },
  {
    what: "A waiter's deadline does nothing",
    edits: [edit(WAIT, "giveUp(terms.timedOut())", "{}")],
  },
  {
    what: "A caller that aborts stays in the queue",
    edits: [edit(WAIT, "giveUp(signal?.reason)", "caller.reject(signal?.reason)")],
  },
  {
    what: "Draining does not wait for leases",
    edits: [edit("fscache/dist/service-table.js", "if (record.leases === 0)", "if (true)")],
  },
  {
    what: "A restart of a loaded pod's runtime is ignored",
    edits: [
      edit(
        "poolmgr/dist/claimed/claimed-pod.js",
        "const hasRestarted = ",
        "const hasRestarted = false && ",
      ),
    ],
  },
  {
    what: "A hand edit of a pool's Deployment is not reconciled",
    edits: [edit("poolmgr/dist/pool/pools.js", "this.#repairs.drifted(owner)", "")],
  },
  {
    what: "Recorded pods are not adopted",
    edits: [
      edit(
        "poolmgr/dist/pods/classify-pod.js",
        "const hasRestarted = ",
        "const hasRestarted = true || ",
      ),
    ],
  },
  {
    what: "A change of type deletes without a live read",
    edits: [edit("executor/dist/reconcile/hand-overs.js", "await targets.read(fn, signal)", "")],
  },
  {
    what: "Every call reads its Function live",
    edits: [
      edit("executor/dist/invoke/lease-broker.js", "term.lookup.find(name, id)", "undefined"),
      edit("executor/dist/invoke/lease-broker.js", "lookup.find(name, id) ??", ""),
      edit("executor/dist/functions/function-lookup.js", " && !this.find(key, id)", ""),
    ],
  },
];

export const INVARIANT_BREAKS: Break[] = ONE_FOR_EACH_INVARIANT.map((it, index) => ({
  ...it,
  check: `${index + 1} `,
}));

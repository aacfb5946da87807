/** All that happens in one run, as plain data. Whatever is left out has its mildest value. */
export interface History {
  /** Seeds `Math.random`, and the cluster's UIDs and names. */
  seed?: number;
  setup?: Setup;
  /** The functions that exist at the start. */
  functions: FunctionShape[];
  steps: Step[];
}

export interface Setup {
  /** Starts a second executor of the same name. */
  twoExecutors?: boolean;
  election?: boolean;
  /** A dead pod's IP goes to the very next pod. */
  reuseIps?: boolean;
  poolsize?: number;
  podStartMs?: number;
  /** How long the specializer waits for a pod that it was handed, before the pod is claimed. */
  bootMs?: number;
  loadMs?: number;
  /** Each request takes this long, and so does each reply. */
  apiLatencyMs?: number;
  demandSizing?: boolean;
  podBudget?: number;
  startsPerNode?: number;
  learnedKeepAlive?: boolean;
  addressing?: "endpointSlices" | "servicePerPod";
  finalizer?: boolean;
  withoutOwnerReferences?: boolean;
  /** The API takes only this many calls a second from each executor. */
  qps?: number;
  /** Adds functions that can never be served: their pods never start, or their loads throw. */
  neighbours?: boolean;
  /** The catalog is the app's own, and each function starts with a version that its alias names. */
  versions?: boolean;
  /** Each group's `maxPods` and `maxRequests`. With either, the app also listens to `leaseEnded`. */
  groupPods?: number;
  groupRequests?: number;
}

/** Functions have a pod of their own in `plain`, and share one in `shared`. No pod of `stuck` starts. */
export type EnvironmentName = "plain" | "shared" | "stuck";

export interface FunctionShape {
  type?: "poolmgr" | "newdeploy" | "container" | "warmstart";
  environment?: EnvironmentName;
  concurrency?: number;
  requestsPerPod?: number;
  onceOnly?: boolean;
  idleSeconds?: number;
  retainPods?: number;
  minScale?: number;
  /** The target of `provisionedConcurrency`. */
  warmPods?: number;
  scalesOnRequests?: boolean;
  usesSecret?: boolean;
  /** `spec` is refused outright. A pool's load fails for good with `code`, and throws with `specializer`. */
  flaw?: "spec" | "code" | "specializer";
}

export type WatchedKind = "Pod" | "Function" | "Environment" | "Deployment" | "Service" | "Secret";

/** The callbacks and ports that an app gives to an executor. */
export type CallbackName =
  "specializer" | "sizer" | "keepAlive" | "listeners" | "logger" | "network";

export type CallFault = "409" | "429" | "500" | "lostReply" | "hang" | "slowRequest" | "slowReply";

/** `on` chooses an executor, `fn` a function, and `pick` one of whatever there is at the time. */
export type Action =
  | {
      do: "acquire";
      on?: number;
      fn?: number;
      callers?: number;
      /** Without it, the slot is held until a step releases it or the history ends. */
      holdMs?: number;
      abortAfterMs?: number;
      byAddress?: boolean;
      affinityKey?: string;
      /** Where there are versions, the callers name the alias, or the version that `pick` chooses. */
      via?: "alias" | "version";
      pick?: number;
    }
  /** Edits the function and freezes it. With a `weight`, the alias sends the rest of its calls there. */
  | { do: "publish"; fn?: number; change?: FunctionShape; weight?: number }
  /** Without a `weight`, the chosen version gets all of the alias's calls. */
  | { do: "moveAlias"; fn?: number; pick?: number; weight?: number }
  | { do: "deleteVersion" | "deleteAlias"; fn?: number; pick?: number }
  /** Both name the function and key of one of the leader's pods. Without `inMs`, the time is cleared. */
  | { do: "expire"; pick?: number; inMs?: number }
  | { do: "retire"; pick?: number; force?: boolean }
  /** Every executor is asked at once, each for another function. */
  | { do: "race"; fn?: number; callers?: number }
  | { do: "release" | "abort" | "tap"; pick?: number }
  /** A caller ends its lease with `lease.fail`. */
  | { do: "fail"; pick?: number; fault: "unreachable" | "unresponsive" }
  | { do: "crowd"; on?: number; at: "neighbours" | "unknownNames" }
  | { do: "breakCallback"; on?: number; callback: CallbackName; times?: number }
  | { do: "editFunction"; fn?: number; change?: FunctionShape }
  | { do: "deleteFunction"; fn?: number; recreate?: boolean }
  | { do: "editEnvironment"; name?: EnvironmentName; poolsize?: number; image?: "new" | "broken" }
  | { do: "deleteEnvironment"; name?: EnvironmentName; recreate?: boolean }
  | { do: "editSecret" | "deleteSecret" }
  | {
      do: "killPod" | "evictPod" | "restartPod" | "unreadyPod";
      among?: "loaded" | "reserved";
      pick?: number;
    }
  | { do: "deleteByHand"; kind: "Deployment" | "Service" | "Pod"; pick?: number }
  | { do: "editByHand"; pick?: number }
  | { do: "lagWatch"; on?: number; kind?: WatchedKind; lagMs: number }
  | {
      do: "breakWatch";
      on?: number;
      kind?: WatchedKind;
      how: "close" | "reset" | "expire" | "silence";
    }
  | {
      do: "failCalls";
      on?: number;
      fault: CallFault;
      kind?: WatchedKind | "Lease";
      verb?: "get" | "list" | "create" | "update" | "patch" | "delete";
      times?: number;
    }
  | { do: "outage"; on?: number; mute?: boolean; durationMs: number }
  /** The executor dies at its `atAwait`th contact with the outside from now, and is replaced. */
  | { do: "crash"; on?: number; atAwait?: number; downMs?: number }
  | { do: "restart"; on?: number; downMs?: number }
  | { do: "wait" };

/** `thenMs` passes before the next step. */
export type Step = Action & { thenMs?: number };

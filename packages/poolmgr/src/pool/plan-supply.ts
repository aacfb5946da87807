import type { Pod } from "@fnexec/core";
import { podFailure } from "@fnexec/workloads";
import { hasEnded, isExtra } from "../pods/marks.js";
import { paceStarts } from "./pace-starts.js";
import type { Pace } from "./pace-starts.js";

export interface SupplyState {
  /** The unclaimed pods that could be handed out, ready or not. */
  pods: readonly Pod[];
  /** How many pods the Deployment keeps. */
  floor: number;
  /** Pods that fill a place in the Deployment, and that only another instance may claim. */
  reservedByOthers: number;
  isDeploymentBlocked: boolean;
  /** Whether a pod of the current template was ever ready. */
  isProven: boolean;
  /** One pod is wanted whatever the demand, to see whether it starts. */
  needsTrialPod: boolean;
  waiters: number;
  /** What the sizing policy asks for. */
  size: number;
  budgetLeft: number;
  maxExtras: number;
  /** Without one, all lacking pods are created at once. */
  pace?: Pace;
}

export interface SupplyPlan {
  /** How many extra pods to create. */
  create: number;
  /** Whether more are lacking, which wait for those that are starting. */
  isPaced: boolean;
  /** How many extra pods nobody needs. */
  surplus: number;
  /** The pods that exist or were asked for, and have not failed. */
  healthy: number;
  /** The same, with the pods that the Deployment has yet to make. */
  coming: number;
  /** A pod whose failure shows that waiting is pointless. */
  fatal: Pod | undefined;
}

/** Weighs a pool's pods against its demand. `expectedExtras` were asked for, and have yet to show. */
export function planSupply(state: SupplyState, expectedExtras: number): SupplyPlan {
  const { floor, waiters, size } = state;
  // An evicted pod says nothing about the next one, and its ReplicaSet has already replaced it.
  const living = state.pods.filter((pod) => !hasEnded(pod));
  const failing = living.filter((pod) => podFailure(pod) !== undefined);
  const count = (pods: readonly Pod[], extra: boolean): number =>
    pods.filter((pod) => isExtra(pod) === extra).length;

  const owed = state.isDeploymentBlocked ? count(living, false) : floor - state.reservedByOthers;
  const fromDeployment = Math.max(0, owed - count(failing, false));
  // An extra pod that ended is replaced only once it is deleted, or a full node would get one after another.
  const ended = count(state.pods, true) - count(living, true);
  const extras = count(living, true) - count(failing, true) + expectedExtras;
  const coming = fromDeployment + extras;
  const demand = Math.min(Math.max(waiters, size > floor ? size : 0), state.budgetLeft);
  const wanted = Math.min(
    Math.max(state.needsTrialPod ? 1 : 0, demand - fromDeployment),
    state.maxExtras,
  );
  const lacking = failing.length > 0 && waiters === 0 ? 0 : Math.max(0, wanted - extras - ended);
  const pods = living.filter((pod) => !failing.includes(pod));
  const starts = { pods, unseen: Math.max(0, coming - pods.length), lacking };
  const create = state.pace && lacking > 0 ? paceStarts(starts, state.pace) : lacking;
  return {
    create,
    isPaced: create < lacking,
    surplus: Math.max(ended, count(state.pods, true) + expectedExtras - wanted),
    healthy: pods.length + expectedExtras,
    coming,
    fatal: coming === 0 || !state.isProven ? failing[0] : undefined,
  };
}

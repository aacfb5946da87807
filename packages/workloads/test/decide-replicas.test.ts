import { describe, expect, it } from "vitest";
import { decideReplicas } from "../src/scaling/decide-replicas.js";

const NOW = 1_000_000;
const RULES = {
  requestsPerPod: 10,
  targetPercent: 70,
  stableWindowMs: 60_000,
  panicWindowMs: 6000,
  min: 0,
  max: 50,
  idleMs: 120_000,
};
const steady = (requests, seconds) => Array.from({ length: seconds }, () => requests);

function decide(loads, ready, { history, rules } = {}) {
  const samples = loads.map((requests, i) => ({
    requests,
    at: NOW - (loads.length - 1 - i) * 1000,
  }));
  const known = { samples, lastUsedAt: NOW, panicUntil: 0, ...history };
  return decideReplicas(known, { replicas: ready, ready }, { ...RULES, ...rules }, NOW);
}

describe("the scaling decision", () => {
  it("aims for pods that are 70% full on average", () => {
    expect(decide(steady(21, 60), 3)).toEqual({ replicas: 3, panicUntil: 0 });
    expect(decide(steady(22, 60), 3)).toEqual({ replicas: 4, panicUntil: 0 });
  });

  it("follows a burst within the panic window, and then does not shrink for a stable window", () => {
    const burst = [...steady(1, 54), ...steady(70, 6)];
    expect(decide(burst, 1)).toEqual({ replicas: 10, panicUntil: NOW + 60_000 });
    expect(decide(steady(1, 60), 10, { history: { panicUntil: NOW + 1 } }).replicas).toBe(10);
  });

  it("halves at most", () => expect(decide(steady(1, 60), 10).replicas).toBe(5));

  it("keeps within the function's scales", () => {
    expect(decide(steady(9999, 6), 1).replicas).toBe(50);
    expect(decide(steady(0, 60), 3, { rules: { min: 3 } }).replicas).toBe(3);
  });

  it("keeps the last pod until the function has been idle for its timeout", () => {
    const usedAgo = (ms) => ({ history: { lastUsedAt: NOW - ms } });
    expect(decide(steady(0, 60), 1, usedAgo(119_999)).replicas).toBe(1);
    expect(decide(steady(0, 60), 1, usedAgo(120_000)).replicas).toBe(0);
    expect(decide([1], 1, { rules: { idleMs: 0 } }).replicas).toBe(1);
  });
});

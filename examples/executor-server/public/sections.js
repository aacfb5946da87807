import { duration, element, note, resourceName, table, timeOfDay, withTitle } from "./elements.js";

const MAX_ROWS = 100;
const MAX_SERVICES = 5;
const MAX_ALIASES = 5;
const MAX_DOTS = 60;
/** The API server sends a healthy watch a bookmark each minute. */
const STALE_WATCH_MS = 150_000;
const NONE_OMITTED = { functions: 0, servicesUp: 0, running: 0, waiting: 0 };

const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
/** Puts `v9` before `v10`. */
const compareNames = new Intl.Collator("en", { numeric: true }).compare;
const badge = (tone, text) => element(`span.badge.${tone}`, text);

export function summary({ name, state, leader, namespaces }, isConnected) {
  const served = namespaces === "all" ? "all namespaces" : namespaces.join(", ");
  const leading = state === "standby" && leader ? ` · led by ${leader}` : "";
  return [
    element("h1", name),
    isConnected ? badge(state === "ready" ? "good" : "busy", state) : badge("bad", "disconnected"),
    element("span.muted", `serving ${served}${leading}`),
  ];
}

export function problems({ specErrors, watches }) {
  const problem = (title, text) =>
    element("div.problem", element("strong", title), element("pre", text));
  const stale = watches.filter((watch) => watch.staleMs > STALE_WATCH_MS);
  return [
    ...specErrors.map((text) =>
      problem("A spec was not applied. Its last good version serves.", text),
    ),
    ...stale.map(({ kind, staleMs }) =>
      problem(
        "The API server is silent.",
        `No word on the ${kind} watch for ${duration(staleMs)}.`,
      ),
    ),
  ];
}

export function totals({ functions, pools, coldStarts, omitted = NONE_OMITTED }) {
  const services = functions.flatMap((fn) => fn.services);
  const times = coldStarts.filter((it) => !it.error).map((it) => it.durationMs);
  const median = times.toSorted((a, b) => a - b)[times.length >> 1];
  return Object.entries({
    functions: functions.filter((fn) => fn.version === undefined).length + omitted.functions,
    "services up": services.filter((service) => service.valid).length + omitted.servicesUp,
    "requests running": sum(services, (service) => service.leases) + omitted.running,
    "requests waiting": sum(functions, (fn) => fn.waiting) + omitted.waiting,
    "warm pods": sum(pools, (pool) => pool.pods.filter((pod) => pod.ready).length),
    "median cold start": median === undefined ? "–" : duration(median),
  }).map(([label, value]) => element("div", element("b", `${value}`), label));
}

/** Failing functions come first, then those that have something running. Versions follow their function. */
export function functions(state, filter) {
  const rank = (fn) => (fn.failure ? 0 : fn.services.length + fn.starting > 0 ? 1 : 2);
  const key = (fn) => `${fn.namespace}/${fn.name}`;
  const family = (fn) => key(fn).split(":", 1)[0];
  const shown = state.functions.filter((fn) => key(fn).includes(filter));
  const ranks = new Map();
  for (const fn of shown) ranks.set(family(fn), Math.min(rank(fn), ranks.get(family(fn)) ?? 2));
  const matching = shown.sort(
    (a, b) =>
      ranks.get(family(a)) - ranks.get(family(b)) ||
      compareNames(family(a), family(b)) ||
      compareNames(a.version ?? "", b.version ?? ""),
  );
  if (matching.length === 0) return [note(filter ? "No function matches." : "No functions yet.")];
  const rows = matching
    .slice(0, MAX_ROWS)
    .map((fn) => [
      nameCell(fn),
      fn.strategy,
      conditionOf(fn),
      floorOf(fn),
      `${sum(fn.services, (service) => service.leases)}`,
      `${fn.waiting}`,
      [
        fn.failure && reasonOf(fn.failure),
        ...fn.services.slice(0, MAX_SERVICES).map((service) => serviceLine(service, state.takenAt)),
        more(fn.services.length - MAX_SERVICES),
      ],
    ]);
  return [
    table(
      [
        "Function",
        "Strategy",
        "State",
        "#Kept warm",
        "#Running",
        "#Waiting",
        "Pods and Deployments",
      ],
      rows,
    ),
    more(matching.length - rows.length + (state.omitted?.matching ?? 0)),
  ];
}

export function pools(state) {
  if (state.pools.length === 0) return [note("No pools.")];
  const dot = ({ name, ready }) =>
    withTitle(element(ready ? "i.pod.ready" : "i.pod"), `${name}: ${ready ? "ready" : "starting"}`);
  const rows = state.pools
    .slice(0, MAX_ROWS)
    .map(({ environment, strategy, size, waiting, pods, problem }) => [
      resourceName(environment),
      strategy,
      `${pods.filter((pod) => pod.ready).length} of ${size}`,
      `${waiting}`,
      [...pods.slice(0, MAX_DOTS).map(dot), problem && element("div.reason", problem)],
    ]);
  return [
    table(["Environment", "Strategy", "#Ready", "#Waiting", "Unclaimed pods"], rows),
    more(state.pools.length - MAX_ROWS),
  ];
}

export function failures(state) {
  if (state.failures.length === 0) return [note("None.")];
  const rows = state.failures
    .toSorted((a, b) => b.at - a.at)
    .slice(0, 10)
    .map(({ at, function: fn, error }) => [timeOfDay(at), resourceName(fn), reasonOf(error)]);
  return [table(["Time", "Function", "Cause"], rows)];
}

function nameCell(fn) {
  if (fn.version !== undefined) return element("div.version", resourceName(fn));
  const { aliases = [] } = fn;
  return [
    resourceName(fn),
    ...aliases.slice(0, MAX_ALIASES).map(aliasLine),
    more(aliases.length - MAX_ALIASES),
  ];
}

function aliasLine({ name, version, secondaryVersion, weight = 100 }) {
  const sides = secondaryVersion
    ? `${version} ${weight}% · ${secondaryVersion} ${Number((100 - weight).toFixed(6))}%`
    : version;
  return element("div.alias", element("code", name), element("span.muted", ` → ${sides}`));
}

/** How many of the pods that are to be kept warm are up. A Deployment does not tell its pods. */
function floorOf({ warmFloor, services }) {
  if (!warmFloor) return "";
  if (services.some((it) => it.kind === "service")) return `${warmFloor}`;
  const warm = services.filter((it) => it.valid && !it.draining && it.affinityKey === undefined);
  const count = Math.min(warm.length, warmFloor);
  return element(count < warmFloor ? "span.busy" : "span", `${count} of ${warmFloor}`);
}

function conditionOf({ failure, starting, services }) {
  if (failure) return badge("bad", "failing");
  if (starting > 0) return badge("busy", "starting");
  return services.some((it) => it.valid) ? badge("good", "warm") : badge("idle", "cold");
}

function reasonOf({ code, phase, field, reason }) {
  const text = field ? `${field}: ${reason}` : reason;
  return element(
    "div.reason",
    withTitle(element("code", code), `in the phase ${phase}`),
    " ",
    text,
  );
}

function serviceLine(service, now) {
  const { name, address, leases, slots, valid, draining, pinned, affinityKey, expiresAt } = service;
  const idleSeconds = Math.max(0, Math.floor((now - service.lastUsedAt) / 1000));
  const facts = [
    leases > 0 ? `${leases}${slots ? ` of ${slots}` : ""} in use` : `idle ${idleSeconds} s`,
    !valid && "not ready",
    draining && "draining",
    pinned && "pinned",
    expiresAt !== undefined && `expires in ${duration(expiresAt - now)}`,
    affinityKey !== undefined && `key ${affinityKey}`,
  ];
  return element(
    "div.service",
    withTitle(element("code", name), `${name} at ${address}`),
    element("span.muted", facts.filter(Boolean).join(" · ")),
  );
}

function more(count) {
  return count > 0 && note(`and ${count} more`);
}

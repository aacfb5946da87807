import type { AliasRecord } from "@fnexec/core";
import type { Facts } from "../world/facts.js";
import { named } from "../world/names.js";
import type { PodFacts } from "../world/pod-facts.js";
import type { Grant, Process } from "../world/records.js";
import { ALIAS } from "../world/releases.js";

/** Runs as a call is made. Returns the check of which version it gets, to be run once it has a slot. */
export function expectVersion(
  { journal, keySides }: Facts,
  instance: Process,
  name: string,
  affinityKey: string | undefined,
): (grant: Grant) => void {
  const [functionName = "", qualifier] = name.split(":");
  const [alias] =
    qualifier === ALIAS ? instance.catalog!.versions!.listAliases(named(functionName)) : [];
  const keySide = alias && affinityKey && sideOfKey(instance, functionName, alias, affinityKey);
  const allowed = alias ? sidesWithWeight(alias) : [qualifier];
  // Where a key has no pod, only the alias and the key may decide, in every process alike.
  const split = JSON.stringify([alias, affinityKey]);
  return ({ version }) => {
    const detail = `${name} gets ${version}`;
    if (keySide === "either") return;
    // An alias that appears while its caller waits is followed. The live code never stands in for it.
    if (qualifier === ALIAS && !alias && version !== undefined) return;
    if (keySide && keySide !== "neither") {
      if (version !== keySide) journal.fail("versions: a key stays with its pod", detail);
    } else if (!allowed.includes(version)) {
      journal.fail("versions: a call goes where its name leads", detail);
    } else if (keySide) {
      if ((keySides.get(split) ?? version) !== version) {
        journal.fail("versions: a key keeps its side of a split", detail);
      }
      keySides.set(split, version);
    }
  };
}

function sidesWithWeight({ version, secondaryVersion, weight = 100 }: AliasRecord) {
  return [...(weight > 0 ? [version] : []), ...(weight < 100 ? [secondaryVersion] : [])];
}

/** Names the one version of the alias on which the key has a pod. A start under way may be the key's. */
function sideOfKey({ executor }: Process, fn: string, alias: AliasRecord, key: string): string {
  const sides = executor
    .snapshot()
    .functions.filter(({ name }) =>
      [alias.version, alias.secondaryVersion].some((version) => name === `${fn}:${version}`),
    );
  const having = sides.filter(({ services }) =>
    services.some((it) => it.affinityKey === key && !it.draining),
  );
  if (having.length > 1 || sides.some((it) => it.starting && it !== having[0])) return "either";
  return having[0]?.version ?? "neither";
}

/** Runs as a caller gets a slot. A version's pods hold its code, and no version's code displaces another's. */
export function checkCode({ user, journal }: Facts, grant: Grant, pods: PodFacts[]): void {
  const frozen = user.releases.target(grant.targetName)?.spec;
  const code = frozen?.package!.packageref!.resourceversion;
  const isRight = (pod: PodFacts): boolean => {
    if (!pod.isPooled) {
      const mark = frozen?.podspec ? `"app:${code}"` : `resourceVersion\\":\\"${code}\\"`;
      return !frozen || pod.isHandEdited || JSON.stringify(pod.pod.spec).includes(mark);
    }
    // A runtime that holds several functions picks one by the UID in the call's headers.
    const load = pod.isShared
      ? pod.loads.findLast((it) => it.hasSucceeded && it.loadedAs === grant.calledAs)
      : pod.loadOf(grant.functionUid);
    return load?.functionUid === grant.functionUid && (!frozen || load.code === code);
  };
  const wrong = pods.find((it) => !isRight(it));
  if (wrong) {
    journal.fail(
      "versions: a call gets its version's code",
      `${grant.targetName} on ${wrong.name}`,
    );
  }
}

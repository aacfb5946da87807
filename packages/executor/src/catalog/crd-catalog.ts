import { identityOf, ignoring, isKubeError, kinds } from "@fnexec/core";
import type {
  Catalog,
  Condition,
  EnvironmentResource,
  FunctionResource,
  KubeClient,
  MergePatch,
  VersionCatalog,
} from "@fnexec/core";
import type { Watches } from "../cluster/watches.js";
import { withoutLastApplied } from "./last-applied.js";

/** The catalog in Fission's custom resources. */
export function crdCatalog(
  kube: KubeClient,
  watches: Watches,
  labelSelector: string | undefined,
  versions: VersionCatalog | undefined,
): Catalog {
  const request = {
    namespaces: "functions",
    showsUnserved: true,
    labelSelector,
    transform: withoutLastApplied,
  } as const;
  const functions = watches.get<FunctionResource>(kinds.Function, request);
  const environments = watches.get<EnvironmentResource>(kinds.Environment, request);

  /** A merge patch replaces a list whole, so each write names the version that it was based on. */
  async function edit(
    fn: FunctionResource,
    change: (live: FunctionResource) => MergePatch | undefined,
    subresource?: "status",
  ) {
    const name = identityOf(fn);
    let live: FunctionResource | undefined = fn;
    for (let attempt = 1; live?.metadata.uid === name.uid; attempt++) {
      const patch = change(live);
      if (!patch) return;
      const metadata = {
        ...(patch.metadata as object),
        resourceVersion: live.metadata.resourceVersion,
      };
      try {
        await ignoring(
          kube.patch(kinds.Function, name, { ...patch, metadata }, { subresource }),
          "not_found",
        );
        return;
      } catch (error) {
        if (!isKubeError(error, "conflict") || attempt === 3) throw error;
      }
      live = await ignoring(kube.get(kinds.Function, name), "not_found");
    }
  }

  return {
    getFunction: (name) => functions.get(name),
    getEnvironment: (name) => environments.get(name),
    listFunctions: () => functions.list(),
    listEnvironments: () => environments.list(),
    readFunction: (name, signal) =>
      ignoring(kube.get(kinds.Function, name, { signal }), "not_found"),
    readEnvironment: (name, signal) =>
      ignoring(kube.get(kinds.Environment, name, { signal }), "not_found"),
    subscribe(listener) {
      const stopFunctions = functions.subscribe((change) =>
        listener({ kind: "Function", ...change }),
      );
      const stopEnvironments = environments.subscribe((change) =>
        listener({ kind: "Environment", ...change }),
      );
      return () => {
        stopFunctions();
        stopEnvironments();
      };
    },
    versions,
    ownerReferenceOf({ metadata: { name, uid }, spec }) {
      const { apiVersion, kind } = "runtime" in spec ? kinds.Environment : kinds.Function;
      // `blockOwnerDeletion` would need a grant on the owner's finalizers where admission checks that.
      return { apiVersion, kind, name, uid, controller: true };
    },
    async setStatus(fn, { conditions = [], ...counts }, signal) {
      const isReplaced = ({ type }: Condition) => conditions.some((it) => it.type === type);
      const others = fn.status?.conditions?.filter((it) => !isReplaced(it)) ?? [];
      const status = {
        // In a merge patch, null removes a field.
        ...Object.fromEntries(
          Object.entries(counts).map(([field, it]) => [field, it === 0 ? null : it]),
        ),
        conditions: [...others, ...conditions],
      };
      const patch = { metadata: { resourceVersion: fn.metadata.resourceVersion }, status };
      const options = { subresource: "status", signal } as const;
      await ignoring(kube.patch(kinds.Function, identityOf(fn), patch, options), "not_found");
    },
    setCondition: (fn, condition) =>
      edit(
        fn,
        ({ status }) => {
          const others = status?.conditions?.filter(({ type }) => type !== condition.type) ?? [];
          return { status: { conditions: [...others, condition] } };
        },
        "status",
      ),
    setFinalizer: (fn, finalizer, present) =>
      edit(fn, ({ metadata: { finalizers = [], deletionTimestamp } }) => {
        if (finalizers.includes(finalizer) === present || (present && deletionTimestamp)) {
          return undefined;
        }
        const others = finalizers.filter((it) => it !== finalizer);
        return { metadata: { finalizers: present ? [...others, finalizer] : others } };
      }),
  };
}

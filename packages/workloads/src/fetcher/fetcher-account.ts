import { ExecutorError, abortable, defineKind, ignoring, isKubeError, kinds } from "@fnexec/core";
import type { StrategyHost } from "@fnexec/core";
import { FETCHER_ACCOUNT } from "./fetcher-names.js";
import { isTenant } from "./tenant-keys.js";
import type { TenancyHost } from "./tenant-keys.js";

type AccountHost = Pick<StrategyHost, "kube" | "signal"> & TenancyHost;

const ROLE = "fnexec-fetcher";
/** Marks an account that we created. We do that last, so its Role and RoleBinding exist. */
const GRANTED = "fnexec/access-granted";
const ACCESS_REVIEW = defineKind("authorization.k8s.io/v1", "LocalSubjectAccessReview");
const NEEDS = [
  { verb: "get", group: "fission.io", resource: "packages" },
  { verb: "get", group: "", resource: "secrets" },
  { verb: "get", group: "", resource: "configmaps" },
  { verb: "get", group: "", resource: "serviceaccounts" },
  { verb: "get", group: "", resource: "pods" },
  { verb: "create", group: "", resource: "events" },
];
type AccessNeed = (typeof NEEDS)[number];

interface AccountState {
  /** The check in progress, which callers share. */
  check?: Promise<void>;
  /** The UID of someone else's account that was found to have access, or was given it. */
  verifiedUid?: string;
}

/** By host, and then by the namespace that the account is in. */
const states = new WeakMap<AccountHost, Map<string, AccountState>>();

/**
 * Creates the fetcher's ServiceAccount, Role and RoleBinding for the functions of `namespace`,
 * where they are missing. Without the permission for that, it rejects with `permission_denied` and
 * says what to create. Without the permission to look, it trusts the operator. Each call reads the
 * account, because the namespace may have been deleted and made again. In a tenant it does nothing,
 * because Fission's tenant controller makes the account there.
 */
export function ensureFetcherAccount(
  host: AccountHost,
  namespace: string,
  signal?: AbortSignal,
): Promise<void> {
  const home = host.workloadNamespace(namespace);
  if (isTenant(host, namespace)) return Promise.resolve();
  const ofHost = states.get(host) ?? new Map<string, AccountState>();
  const state = ofHost.get(home) ?? {};
  states.set(host, ofHost.set(home, state));
  // Pods in a mapped namespace read their Packages from the namespace that maps to it.
  const sources = [namespace, "default"].filter((it) => host.workloadNamespace(it) === home);
  state.check ??= ensure(host, home, [...new Set([home, ...sources])], state).finally(() => {
    state.check = undefined;
  });
  return abortable(state.check, signal);
}

async function ensure(
  host: AccountHost,
  home: string,
  namespaces: string[],
  state: AccountState,
): Promise<void> {
  const { kube, signal } = host;
  const name = { namespace: home, name: FETCHER_ACCOUNT };
  const reading = ignoring(kube.get(kinds.ServiceAccount, name, { signal }), "not_found");
  const found = await ignoring(
    reading.then((account) => ({ account })),
    "forbidden",
  );
  if (!found || found.account?.metadata.annotations?.[GRANTED]) return;
  if (found.account && found.account.metadata.uid === state.verifiedUid) return;

  let missing = `ServiceAccount ${home}/${FETCHER_ACCOUNT} does not exist`;
  try {
    for (const namespace of namespaces) {
      const lacking = found.account ? await denied(host, home, namespace) : NEEDS;
      if (lacking.length === 0) continue;
      const access = lacking.map(({ verb, resource }) => `${verb} ${resource}`).join(", ");
      missing = `ServiceAccount ${home}/${FETCHER_ACCOUNT} must exist, with a Role and RoleBinding in namespace ${namespace} that let it ${access}`;
      await grant(host, home, namespace);
    }
    state.verifiedUid = found.account?.metadata.uid;
    if (found.account) return;
    const metadata = { ...name, annotations: { [GRANTED]: "true" } };
    await ignoring(kube.create(kinds.ServiceAccount, { metadata }, { signal }), "already_exists");
  } catch (cause) {
    if (!isKubeError(cause, "forbidden")) throw cause;
    throw new ExecutorError(`${missing}, and the executor may not see to that: ${cause.message}`, {
      code: "permission_denied",
      phase: "provision",
      cause,
    });
  }
}

/** Asks by access review, because Fission's chart does not let its executor read Roles. */
async function denied(
  { kube, signal }: AccountHost,
  home: string,
  namespace: string,
): Promise<AccessNeed[]> {
  const user = `system:serviceaccount:${home}:${FETCHER_ACCOUNT}`;
  const groups = [
    "system:authenticated",
    "system:serviceaccounts",
    `system:serviceaccounts:${home}`,
  ];
  const reviews = NEEDS.map(async (need) => {
    const spec = { user, groups, resourceAttributes: { namespace, ...need } };
    const asking = kube.create(ACCESS_REVIEW, { metadata: { namespace }, spec }, { signal });
    const review = await ignoring(asking, "forbidden", "not_found", "invalid");
    return (review?.status as { allowed?: boolean } | undefined)?.allowed === false ? [need] : [];
  });
  return (await Promise.all(reviews)).flat();
}

async function grant(
  { kube, signal }: AccountHost,
  home: string,
  namespace: string,
): Promise<void> {
  const role = {
    metadata: { namespace, name: ROLE },
    rules: NEEDS.map(({ verb, group, resource }) => ({
      verbs: [verb],
      apiGroups: [group],
      resources: [resource],
    })),
  };
  const binding = {
    metadata: { namespace, name: namespace === home ? ROLE : `${ROLE}-${home}` },
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: ROLE },
    subjects: [{ kind: "ServiceAccount", namespace: home, name: FETCHER_ACCOUNT }],
  };
  await ignoring(kube.create(kinds.Role, role, { signal }), "already_exists");
  await ignoring(kube.create(kinds.RoleBinding, binding, { signal }), "already_exists");
}

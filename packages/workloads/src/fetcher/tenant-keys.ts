// In a tenant's namespace, a fetcher holds a key that is derived for that namespace, and no master.
import type { Labels, StrategyHost } from "@fnexec/core";
import { REQUIRED_TENANT_KEY } from "./with-fetcher.js";
import type { FetcherOptions } from "./with-fetcher.js";

/** An app's own stand-in for a host need not know of tenants. */
export interface TenancyHost extends Pick<StrategyHost, "workloadNamespace"> {
  isTenant?(workloadNamespace: string): boolean;
}

/** With the value `namespace`, says that calls to the pod's fetcher are signed with the derived key. */
export const KEY_SCHEME_ANNOTATION = "fission.io/auth-key-scheme";

/** The annotation for the pool pods of an Environment in `namespace`. Empty outside a tenant. */
export function keySchemeAnnotation(host: TenancyHost, namespace: string): Labels {
  return isTenant(host, namespace) ? { [KEY_SCHEME_ANNOTATION]: "namespace" } : {};
}

/** `options`, as they apply to the pods of a Function or Environment in `namespace`. */
export function fetcherOptionsIn(
  host: TenancyHost,
  namespace: string,
  options: FetcherOptions = {},
): FetcherOptions {
  const { env = [], requireTenantKey } = options;
  if (!requireTenantKey || !isTenant(host, namespace)) return options;
  const isOverridden = env.some(({ name }) => name === REQUIRED_TENANT_KEY.name);
  return isOverridden ? options : { ...options, env: [REQUIRED_TENANT_KEY, ...env] };
}

export function isTenant(host: TenancyHost, namespace: string): boolean {
  return host.isTenant?.(host.workloadNamespace(namespace)) ?? false;
}

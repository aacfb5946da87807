import type { FunctionResource, PodTemplate } from "@fnexec/core";

interface StartupLoad {
  FetchReq?: { package?: { namespace?: string; name?: string; resourceVersion?: string } };
  LoadReq?: { functionName?: string; filepath?: string };
}

/**
 * Whether a template that Fission's executor wrote loads something other than the function's
 * present code, because the function was edited while no executor ran. False when in doubt.
 */
export function loadsOtherCode(template: PodTemplate, fn: FunctionResource): boolean {
  const { FetchReq, LoadReq } = startupLoadOf(template);
  if (!FetchReq?.package) return false;
  const { packageref, functionName = "" } = fn.spec.package ?? {};
  return (
    FetchReq.package.name !== packageref?.name ||
    (FetchReq.package.resourceVersion ?? "") !== (packageref?.resourceversion ?? "") ||
    (LoadReq?.functionName ?? "") !== functionName
  );
}

/** What the template's fetcher loads as it starts. Empty if that cannot be told. */
export function startupLoadOf({ spec }: PodTemplate): StartupLoad {
  const command = spec.containers.flatMap((container) => container.command ?? []);
  const json = command[command.indexOf("-specialize-request") + 1] ?? "";
  try {
    return (JSON.parse(json) as StartupLoad | null) ?? {};
  } catch {
    return {};
  }
}

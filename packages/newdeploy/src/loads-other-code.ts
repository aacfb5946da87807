import type { FunctionResource, PodTemplate } from "@fnexec/core";

interface StartupLoad {
  FetchReq?: { package?: { name?: string; resourceVersion?: string } };
  LoadReq?: { functionName?: string };
}

/**
 * Whether a template that Fission's executor wrote loads something other than the function's
 * present code, because the function was edited while no executor ran. In doubt, it does not.
 */
export function loadsOtherCode({ spec }: PodTemplate, fn: FunctionResource): boolean {
  const command = spec.containers.flatMap((container) => container.command ?? []);
  const { FetchReq, LoadReq } = parse(command[command.indexOf("-specialize-request") + 1]);
  if (!FetchReq?.package) return false;
  const { packageref, functionName = "" } = fn.spec.package ?? {};
  return (
    FetchReq.package.name !== packageref?.name ||
    (FetchReq.package.resourceVersion ?? "") !== (packageref?.resourceversion ?? "") ||
    (LoadReq?.functionName ?? "") !== functionName
  );
}

function parse(json = ""): StartupLoad {
  try {
    return (JSON.parse(json) as StartupLoad | null) ?? {};
  } catch {
    return {};
  }
}

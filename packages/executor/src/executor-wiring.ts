// tsyringe refuses to load without this.
import "reflect-metadata";
import {
  directNetwork,
  fissionNaming,
  invalidOption,
  ownNaming,
  silentLogger,
  systemClock,
  tokens,
} from "@fnexec/core";
import type {
  Catalog,
  ExecutorType,
  ExecutorTypeDefinition,
  KubeClient,
  PodAccess,
  Token,
} from "@fnexec/core";
import { dnsLabel } from "@fnexec/core/internal";
import { ServiceCache } from "@fnexec/fscache";
import { fixedKeepAlive, IdleReaper } from "@fnexec/reaper";
import { Throttler } from "@fnexec/throttler";
import { container as globalContainer } from "tsyringe";
import type { DependencyContainer, InjectionToken } from "tsyringe";
import { crdCatalog } from "./catalog/crd-catalog.js";
import { CrdVersions } from "./catalog/crd-versions.js";
import { safeVersions } from "./catalog/safe-versions.js";
import { ScopedCatalog } from "./catalog/scoped-catalog.js";
import { withVersionTargets } from "./catalog/version-targets.js";
import { fenceWrites } from "./cluster/fenced-kube.js";
import { ServedNamespaces } from "./cluster/served-namespaces.js";
import { Watches } from "./cluster/watches.js";
import { EventBus } from "./events/event-bus.js";
import { safeLogger } from "./events/safe-logger.js";
import { Groups } from "./functions/groups.js";
import { readSettings } from "./options.js";
import type { ExecutorOptions } from "./options.js";
import { partTokens } from "./part-tokens.js";
import { Parts } from "./support/parts.js";

export type ExecutorParts = ReturnType<ReturnType<typeof wireExecutor>["resolve"]>;

/**
 * Registers the parts that outlive terms of leadership, in a child of the app's container. An option
 * wins over a token, and a token over the default. `assertMayWrite` throws unless this instance leads.
 */
export function wireExecutor(options: ExecutorOptions, assertMayWrite: () => void) {
  const settings = readSettings(options);
  const container = (options.container ?? globalContainer).createChildContainer();
  const provide = <T>(token: Token<T>, given: NoInfer<T> | undefined, fallback: NoInfer<T>): T => {
    if (given === undefined && container.isRegistered(token, true)) return container.resolve(token);
    if (given ?? fallback) container.registerInstance(token, given ?? fallback);
    return given ?? fallback;
  };
  const cluster = provide<KubeClient | undefined>(tokens.KubeClient, options.kube, undefined);
  if (!cluster) throw invalidOption("createExecutor", "kube", "is required");
  const ownCatalog = provide<Catalog | undefined>(tokens.Catalog, options.catalog, undefined);
  const { labelSelector } = settings;

  return new Parts(container)
    .addValues({
      settings,
      cluster,
      assertMayWrite,
      network: provide(tokens.PodNetwork, options.network, directNetwork),
      podAccess: provide<PodAccess | undefined>(tokens.PodAccess, options.podAccess, undefined),
      clock: provide(tokens.Clock, options.clock, systemClock),
      logger: safeLogger(provide(tokens.Logger, options.logger, silentLogger)),
      keepAlive: provide(tokens.KeepAlivePolicy, options.keepAlive, fixedKeepAlive()),
      naming: settings.replaceFission ? fissionNaming : ownNaming(settings.name),
      types: definitionsOf(options, container),
      createCache: provide(partTokens.ServiceCache, undefined, (it) => new ServiceCache(it)),
      createThrottler: provide(partTokens.Throttler, undefined, (it) => new Throttler(it)),
      createReaper: provide(partTokens.IdleReaper, undefined, (it) => new IdleReaper(it)),
      namespaces: new ServedNamespaces(settings),
    })
    .add("events", ({ logger }) => new EventBus(logger))
    .add("groups", ({ events }) => new Groups(settings.groups, events))
    .add("watches", (parts) => new Watches(parts))
    .add("crdVersions", (parts) => (ownCatalog ? undefined : new CrdVersions(parts)))
    .add("source", ({ watches, crdVersions }) => {
      // A Function that has left the selector may still carry our finalizer, so it must be seen.
      const watched = settings.finalizer ? undefined : labelSelector;
      const kube = fenceWrites(cluster, assertMayWrite);
      return ownCatalog ?? crdCatalog(kube, watches, watched, crdVersions);
    })
    .add("catalog", ({ source, ...parts }) => {
      const targets = source.versions
        ? withVersionTargets(source, safeVersions(source.versions, parts.events), parts.naming)
        : source;
      return new ScopedCatalog(targets, labelSelector, parts);
    });
}

function definitionsOf(
  { types = [] }: ExecutorOptions,
  container: DependencyContainer,
): ExecutorTypeDefinition[] {
  const registered = container.isRegistered(tokens.ExecutorType, true)
    ? container.resolveAll<ExecutorTypeDefinition>(tokens.ExecutorType)
    : [];
  const refuse = (reason: string): Error => invalidOption("createExecutor", "types", reason);
  const definitions = [...types, ...registered].map((type): ExecutorTypeDefinition => {
    if (typeof type !== "object" || !type || !("create" in type || "useClass" in type)) {
      throw refuse("each must be what a strategy's function returns, such as poolmgr()");
    }
    if (dnsLabel(type.name)) {
      throw refuse(`"${type.name}" is not a lowercase DNS label`);
    }
    if ("create" in type) return type;
    return {
      name: type.name,
      create: (host) =>
        container
          .createChildContainer()
          .registerInstance(tokens.StrategyHost, host)
          .resolve(type.useClass as InjectionToken<ExecutorType>),
    };
  });
  if (definitions.length === 0) throw refuse("needs at least one strategy, such as poolmgr()");
  const names = definitions.map(({ name }) => name);
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated) throw refuse(`two strategies are named "${repeated}"`);
  return definitions;
}

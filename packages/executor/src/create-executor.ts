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
import type { Executor, ExecutorType, ExecutorTypeDefinition, Token } from "@fnexec/core";
import { fixedKeepAlive } from "@fnexec/reaper";
import { container as globalContainer } from "tsyringe";
import type { DependencyContainer, InjectionToken } from "tsyringe";
import { dnsLabel, readSettings } from "./options.js";
import type { ExecutorOptions } from "./options.js";
import { Runtime } from "./runtime.js";

/** Wires an executor. Nothing runs until `start`. Throws `invalid_options`, naming the option. */
export function createExecutor(options: ExecutorOptions): Executor {
  const settings = readSettings(options);
  const container = (options.container ?? globalContainer).createChildContainer();
  const provide = <T>(token: Token<T>, given: T | undefined, fallback: () => T): T => {
    if (given === undefined && container.isRegistered(token, true)) {
      return container.resolve<T>(token);
    }
    const value = given ?? fallback();
    container.registerInstance(token, value);
    return value;
  };

  return new Runtime(settings, {
    kube: provide(tokens.KubeClient, options.kube, () => {
      throw invalidOption("createExecutor", "kube", "is required");
    }),
    catalog:
      options.catalog ??
      (container.isRegistered(tokens.Catalog, true)
        ? container.resolve(tokens.Catalog)
        : undefined),
    network: provide(tokens.PodNetwork, options.network, () => directNetwork),
    clock: provide(tokens.Clock, options.clock, () => systemClock),
    logger: provide(tokens.Logger, options.logger, () => silentLogger),
    keepAlive: provide(tokens.KeepAlivePolicy, options.keepAlive, fixedKeepAlive),
    naming: settings.replaceFission ? fissionNaming : ownNaming(settings.name),
    types: definitionsOf(options, container),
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
    if (!dnsLabel.safeParse(type.name).success) {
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

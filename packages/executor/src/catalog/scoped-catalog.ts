import { parseLabelSelector } from "@fnexec/core";
import type { Catalog, CatalogChange, KubeObject, NamespacedName } from "@fnexec/core";
import type { ServedNamespaces } from "../cluster/served-namespaces.js";
import { wellFormed } from "./well-formed.js";

/** The part of a catalog that one executor serves. An Environment that is being deleted is gone. */
export function scopeCatalog(
  catalog: Catalog,
  namespaces: ServedNamespaces,
  labelSelector: string | undefined,
): Catalog {
  const matches = parseLabelSelector(labelSelector);
  const served = <T extends KubeObject>(resource: T | undefined): T | undefined =>
    resource?.metadata &&
    namespaces.has(resource.metadata.namespace) &&
    matches(resource.metadata.labels)
      ? wellFormed(resource)
      : undefined;
  const living: typeof served = (resource) =>
    resource?.metadata?.deletionTimestamp ? undefined : served(resource);

  // An empty answer permits destruction, and leaving a namespace must destroy nothing.
  async function read<T extends KubeObject>(
    { namespace }: NamespacedName,
    call: () => Promise<T | undefined>,
  ) {
    const resource = namespaces.has(namespace) ? await call() : undefined;
    if (!namespaces.has(namespace)) throw namespaces.notServed(namespace);
    return resource;
  }

  return {
    getFunction: (name) => served(catalog.getFunction(name)),
    getEnvironment: (name) => living(catalog.getEnvironment(name)),
    listFunctions: () => catalog.listFunctions().flatMap((it) => served(it) ?? []),
    listEnvironments: () => catalog.listEnvironments().flatMap((it) => living(it) ?? []),
    readFunction: (name, signal) =>
      read(name, () => catalog.readFunction(name, signal)).then(served),
    readEnvironment: (name, signal) =>
      read(name, () => catalog.readEnvironment(name, signal)).then(living),
    subscribe: (listener) =>
      catalog.subscribe((change) => {
        const shown = change.kind === "Environment" ? living : served;
        const [previous, current] = [change.previous, change.current].map(shown<KubeObject>);
        if (previous || current) {
          listener({ kind: change.kind, previous, current } as CatalogChange);
        }
      }),
    ownerReferenceOf: catalog.ownerReferenceOf?.bind(catalog),
    setCondition: catalog.setCondition?.bind(catalog),
    setFinalizer: catalog.setFinalizer?.bind(catalog),
  };
}

import { parseLabelSelector } from "@fnexec/core";
import type { Catalog, CatalogChange, KubeObject, NamespacedName } from "@fnexec/core";
import type { ServedNamespaces } from "../cluster/served-namespaces.js";

/** The part of a catalog that one executor serves. */
export function scopeCatalog(
  catalog: Catalog,
  namespaces: ServedNamespaces,
  labelSelector: string | undefined,
): Catalog {
  const matches = parseLabelSelector(labelSelector);
  const isServed = ({ metadata }: KubeObject): boolean =>
    namespaces.has(metadata.namespace) && matches(metadata.labels);
  const served = <T extends KubeObject>(resource: T | undefined): T | undefined =>
    resource && isServed(resource) ? resource : undefined;

  // An empty answer permits destruction, and leaving a namespace must destroy nothing.
  async function read<T extends KubeObject>(
    { namespace }: NamespacedName,
    call: () => Promise<T | undefined>,
  ) {
    const resource = namespaces.has(namespace) ? await call() : undefined;
    if (!namespaces.has(namespace)) throw namespaces.notServed(namespace);
    return served(resource);
  }

  return {
    getFunction: (name) => served(catalog.getFunction(name)),
    getEnvironment: (name) => served(catalog.getEnvironment(name)),
    listFunctions: () => catalog.listFunctions().filter(isServed),
    listEnvironments: () => catalog.listEnvironments().filter(isServed),
    readFunction: (name, signal) => read(name, () => catalog.readFunction(name, signal)),
    readEnvironment: (name, signal) => read(name, () => catalog.readEnvironment(name, signal)),
    subscribe: (listener) =>
      catalog.subscribe((change) => {
        const [previous, current] = [
          served<KubeObject>(change.previous),
          served<KubeObject>(change.current),
        ];
        if (previous || current) {
          listener({ kind: change.kind, previous, current } as CatalogChange);
        }
      }),
    ownerReferenceOf: catalog.ownerReferenceOf?.bind(catalog),
    setCondition: catalog.setCondition?.bind(catalog),
    setFinalizer: catalog.setFinalizer?.bind(catalog),
  };
}

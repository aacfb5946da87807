// Inside the executor, a Service's address is `name.namespace`. Fission's routers accept that form
// and the absolute one, and they tap with whichever they were given, perhaps by an earlier executor.

const SHORT = /^[a-z\d-]+\.[a-z\d-]+$/;
const ABSOLUTE = /^([a-z\d-]+\.[a-z\d-]+)\.svc\.[a-z\d.-]+\.$/;

/** Leaves any other address as it is, such as a pod's, or one with a port. */
export function toAbsoluteAddress(address: string, clusterDomain: string): string {
  return SHORT.test(address) ? `${address}.svc.${clusterDomain.replace(/\.$/, "")}.` : address;
}

export function toShortAddress(address: string): string {
  return ABSOLUTE.exec(address)?.[1] ?? address;
}

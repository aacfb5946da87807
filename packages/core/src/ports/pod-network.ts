export interface Endpoint {
  /** A pod's IP, or a Service's name as `name.namespace`. */
  host: string;
  port: number;
}

/** Says where this process dials something that has an address inside the cluster. */
export interface PodNetwork {
  /** Must know every pod IP and Service that the API has shown, and do no I/O. */
  resolve(endpoint: Endpoint): Endpoint;
}

/** For a process inside the cluster: every address is dialled as it is. */
export const directNetwork: PodNetwork = { resolve: (endpoint) => endpoint };

/** What follows `http://` in a URL: IPv6 is bracketed, and port 80 is left out. */
export function formatAddress({ host, port }: Endpoint): string {
  const name = host.includes(":") ? `[${host}]` : host;
  return port === 80 ? name : `${name}:${port}`;
}

/** The inverse of `formatAddress`. */
export function parseAddress(address: string): Endpoint {
  const [, host = address, port = "80"] = /^(\[.*\]|[^:]*)(?::(\d+))?$/.exec(address) ?? [];
  return { host: host.replace(/^\[|\]$/g, ""), port: Number(port) };
}

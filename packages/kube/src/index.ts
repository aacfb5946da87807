export { connectKube } from "./connect-kube.js";
export type { ConnectKubeOptions, KubeConnection } from "./connect-kube.js";

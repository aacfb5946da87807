export { endToEnd, headersOf } from "./headers.js";
export type { HeaderList } from "./headers.js";
export { proxyFetch } from "./proxy-fetch.js";
export type { ProxyPorts, ProxyTarget } from "./proxy-fetch.js";
export { renewingAgent } from "./renewing-agent.js";

export { parseFetcherArguments } from "./fetcher/arguments.js";
export type { StartFetcherOptions } from "./fetcher/options.js";
export { startFetcher } from "./fetcher/server.js";
export type { Fetcher } from "./fetcher/server.js";
export type { FetchRequest, LoadRequest, SpecializeBody } from "./protocol.js";
export { RUNTIME_PROGRAM } from "./runtime-program.js";

/** Where the fetcher listens. */
export const FETCHER_PORT = 8000;
export const FETCHER_CONTAINER = "fetcher";
export const FETCHER_ACCOUNT = "fission-fetcher";
export const TOKEN_VOLUME = "fission-fetcher-sa-token";
/** The fetcher puts a function's code here, and the runtime loads it from here. */
export const CODE_DIRECTORY = "/userfunc";

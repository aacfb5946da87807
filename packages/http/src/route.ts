import type { Exchange } from "./exchange.js";

export interface Route {
  /** Left out: any. `GET` also takes `HEAD`. */
  method?: "GET" | "POST";
  /** Needs no signature, and gets no span. */
  probe?: boolean;
  /** Reads the request itself. It is handed the body only if a signature had to be checked. */
  streams?: boolean;
  /** Answers the exchange, or throws. The promise settles when the response is over. */
  answer(exchange: Exchange, body: Buffer): Promise<void> | void;
}

export type Routes = Record<string, Route>;

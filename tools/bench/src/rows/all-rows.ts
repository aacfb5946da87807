import type { Row } from "../row.js";
import { manyColdFunctions, sharedPods, shortCalls } from "./bursts.js";
import { coldStart, coldStartWithSlowApi } from "./cold-start.js";
import { idleApiCalls } from "./idle.js";
import { soak, warmPath } from "./in-process.js";
import { longestTurns } from "./longest-turns.js";
import { listedNamespaces } from "./namespaces.js";
import { coldStartsWhileProvisioning } from "./provisioning.js";
import { replicaCalls } from "./replica-calls.js";
import { executorFetch, invokeRoute } from "./request-path.js";
import { scale } from "./scale.js";
import { traceReplay } from "./trace.js";
import { wakeFromZero } from "./wake.js";
import { warmOverHttp } from "./warm-http.js";

/** The rows, in the order of the table. `scale` leaves its objects behind, so no cluster row may follow it. */
export const ROWS: readonly Row[] = [
  coldStart,
  coldStartWithSlowApi,
  manyColdFunctions,
  sharedPods,
  wakeFromZero,
  shortCalls,
  coldStartsWhileProvisioning,
  warmOverHttp,
  invokeRoute,
  executorFetch,
  replicaCalls,
  warmPath,
  idleApiCalls,
  listedNamespaces,
  scale,
  longestTurns,
  traceReplay,
  soak,
];

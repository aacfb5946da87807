import type { RequestListener } from "node:http";
import { messageOf } from "@fnexec/core";
import type { Registry } from "prom-client";

/** Answers any request with the registry's metrics, for Prometheus. */
export function metricsPage(registry: Registry): RequestListener {
  return (_request, response) => {
    registry.metrics().then(
      (text) => response.writeHead(200, { "Content-Type": registry.contentType }).end(text),
      (error) => response.writeHead(500).end(`${messageOf(error)}\n`),
    );
  };
}

import { boolean, decimal, listOf, oneOf, text } from "./formats.js";
import type { Format } from "./formats.js";
import type { Variables } from "./variables.js";

export interface TracingSettings {
  /** Its scheme says whether to use TLS. */
  url: string;
  protocol: "grpc" | "http/protobuf";
  propagators: string[];
  serviceName: string | undefined;
}

const SUPPORTED_PROPAGATORS = ["tracecontext", "baggage", "none"];
const SAMPLERS = ["always_on", "always_off", "traceidratio"];

/** Nothing, unless there is an endpoint to export to. The SDK reads samplers and headers itself. */
export function readTracingSettings(
  variables: Variables,
  notices: string[],
): TracingSettings | undefined {
  const insecure = variables.read("OTEL_EXPORTER_OTLP_INSECURE", boolean);
  const endpoint = variables.read("OTEL_EXPORTER_OTLP_ENDPOINT", endpointUrl(insecure));
  if (!endpoint) return undefined;

  const samplers = SAMPLERS.flatMap((name) => [name, `parentbased_${name}`]);
  variables.read("OTEL_TRACES_SAMPLER", oneOf(...samplers));
  variables.read("OTEL_TRACES_SAMPLER_ARG", decimal(1));
  const protocol =
    variables.read("OTEL_EXPORTER_OTLP_PROTOCOL", oneOf("grpc", "http/protobuf")) ?? "grpc";
  const propagators = variables.read("OTEL_PROPAGATORS", listOf(text)) ?? SUPPORTED_PROPAGATORS;
  for (const name of propagators.filter((it) => !SUPPORTED_PROPAGATORS.includes(it))) {
    notices.push(`OTEL_PROPAGATORS: ${name} has no effect: use tracecontext and baggage`);
  }
  return {
    url: protocol === "grpc" ? endpoint : `${endpoint}/v1/traces`,
    protocol,
    propagators,
    serviceName: variables.read("OTEL_SERVICE_NAME", text),
  };
}

/** Fission's chart gives `host:port`, and a separate switch for TLS. */
function endpointUrl(insecure = false): Format<string> {
  return {
    expected: "host:port, or an http or https URL",
    parse(it) {
      const url = it.includes("://") ? it : `${insecure ? "http" : "https"}://${it}`;
      return /^https?:$/.test(new URL(url).protocol) ? url.replace(/\/$/, "") : undefined;
    },
  };
}

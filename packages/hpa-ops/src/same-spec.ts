import { digest, parseQuantity } from "@fnexec/core";
import type { HorizontalPodAutoscaler } from "@fnexec/core";

type Spec = HorizontalPodAutoscaler["spec"];

const QUANTITY_FIELDS = new Set(["value", "averageValue", "tolerance"]);
const DOUBLE = { type: "Percent", value: 100, periodSeconds: 15 };

/** What the API server fills in. */
const DEFAULT_RULES = {
  scaleUp: {
    stabilizationWindowSeconds: 0,
    selectPolicy: "Max",
    policies: [{ type: "Pods", value: 4, periodSeconds: 15 }, DOUBLE],
  },
  scaleDown: { selectPolicy: "Max", policies: [DOUBLE] },
};

/** Whether two specs mean the same, whatever the server has defaulted or respelled in either. */
export function sameSpec(a: Spec, b: Spec): boolean {
  return digest(normalize(a)) === digest(normalize(b));
}

function normalize(spec: Spec): unknown {
  const rules = (direction: keyof typeof DEFAULT_RULES): object => {
    const stated = Object.entries(spec.behavior?.[direction] ?? {}).filter(([, it]) => it != null);
    return { ...DEFAULT_RULES[direction], ...Object.fromEntries(stated) };
  };
  const behavior = { scaleUp: rules("scaleUp"), scaleDown: rules("scaleDown") };
  const text = JSON.stringify({ minReplicas: 1, ...spec, behavior });
  return JSON.parse(text, (key, value: unknown) =>
    QUANTITY_FIELDS.has(key) && typeof value === "string" ? parseQuantity(value) : value,
  );
}

import { container } from "@fnexec/container";
import { newdeploy } from "@fnexec/newdeploy";
import { poolmgr } from "@fnexec/poolmgr";
import { warmstart } from "@fnexec/warmstart";

const podspec = {
  containers: [{ name: "hello", image: "app", ports: [{ containerPort: 8888 }] }],
  terminationGracePeriodSeconds: 0,
};

/** Options for `executorTypeConformance`, by the strategy's name. */
export const builtInStrategies = Object.entries({
  poolmgr: { type: poolmgr() },
  newdeploy: { type: newdeploy() },
  container: { type: container(), functionSpec: { podspec } },
  warmstart: { type: warmstart({ first: poolmgr(), second: newdeploy() }) },
});

import { container } from "@fnexec/container";
import { kinds } from "@fnexec/core";
import { newdeploy } from "@fnexec/newdeploy";
import { expect, it } from "vitest";
import { cluster, createTenant, kube, patiently, startExecutor } from "./tenant.ts";

const OWNED = [kinds.Service, kinds.Deployment, kinds.HorizontalPodAutoscaler];

it("takes a real server's defaults and respelled amounts for no change, but repairs a hand edit", async () => {
  const tenant = await createTenant();
  const { namespace, named, list } = tenant;
  await kube.create(kinds.Environment, {
    metadata: named("node"),
    spec: { version: 3, runtime: { image: "node-env" }, poolsize: 0 },
  });
  const target = { type: "AverageValue", averageValue: "0.5" };
  for (const type of ["newdeploy", "container"]) {
    const ExecutionStrategy = {
      ExecutorType: type,
      MaxScale: 3,
      TargetCPUPercent: 50,
      hpaMetrics: [{ type: "Pods", pods: { metric: { name: "queue" }, target } }],
      hpaBehavior: { scaleDown: { stabilizationWindowSeconds: 30 } },
    };
    await kube.create(kinds.Function, {
      metadata: { ...named(type), labels: { team: "a" }, annotations: { note: "b" } },
      spec: {
        environment: named("node"),
        package: { packageref: named("code") },
        resources: { requests: { cpu: "0.1", memory: "1024Ki" } },
        podspec: {
          containers: [{ name: type, image: "app", ports: [{ containerPort: 3000 }] }],
          imagePullSecrets: [{ name: "" }],
        },
        InvokeStrategy: { ExecutionStrategy },
      },
    });
  }
  const start = () => startExecutor([tenant], { types: [newdeploy(), container()] });

  const first = await start();
  for (const kind of OWNED) expect(await list(kind)).toHaveLength(2);
  await first.executor.stop();
  const second = await start();
  expect(second.writes()).toEqual([]);

  const { metadata, spec } = (await list(kinds.Deployment))[0];
  await cluster.kubectl([
    "-n",
    namespace,
    "set",
    "image",
    `deployment/${metadata.name}`,
    "*=by-hand",
  ]);
  const template = async () => (await kube.get(kinds.Deployment, metadata)).spec.template;
  await expect.poll(template, patiently).toEqual(spec.template);

  await kube.patch(kinds.Service, metadata, { spec: { type: "NodePort" } });
  const serviceType = async () => (await kube.get(kinds.Service, metadata)).spec.type;
  await expect.poll(serviceType, patiently).toBe("ClusterIP");
});

import { once } from "node:events";
import { isPodReady, kinds } from "@fnexec/core";
import { currentNode } from "@fnexec/test-cluster";
import { expect, it, onTestFinished, vi } from "vitest";
import { WebSocket } from "ws";

const patiently = { timeout: 60_000, interval: 200 };

it("loads a Package at start-up on the pod's own token, and records a websocket as an Event", async () => {
  const { kube, images, ...node } = await currentNode();
  const namespace = await node.createNamespace();
  onTestFinished(() => node.deleteNamespace(namespace));
  const metadata = { namespace, name: "chat" };
  const code = `module.exports = (socket) => socket.send("welcome");`;
  await kube.create(kinds.Package, {
    metadata,
    spec: {
      environment: metadata,
      deployment: { type: "literal", literal: Buffer.from(code).toString("base64") },
    },
  });
  await kube.patch(
    kinds.Package,
    metadata,
    { status: { buildstatus: "none" } },
    { subresource: "status" },
  );
  const role = ["--verb=get,create", "--resource=pods,events,packages.fission.io"];
  await node.kubectl(["-n", namespace, "create", "role", "fetcher", ...role]);
  const binding = ["--role=fetcher", `--serviceaccount=${namespace}:default`];
  await node.kubectl(["-n", namespace, "create", "rolebinding", "fetcher", ...binding]);

  const request = JSON.stringify({
    FetchReq: { fetchType: 1, package: metadata, filename: "user" },
    LoadReq: { filepath: "/userfunc/user", envVersion: 1 },
  });
  const volumeMounts = [
    { name: "userfunc", mountPath: "/userfunc" },
    { name: "podinfo", mountPath: "/etc/podinfo" },
  ];
  const items = ["name", "namespace"].map((path) => ({
    path,
    fieldRef: { fieldPath: `metadata.${path}` },
  }));
  await kube.create(kinds.Pod, {
    metadata,
    spec: {
      volumes: [
        { name: "userfunc", emptyDir: {} },
        { name: "podinfo", downwardAPI: { items } },
      ],
      containers: [
        { name: "runtime", image: images.nodeEnv, volumeMounts },
        {
          name: "fetcher",
          image: images.fetcher,
          command: [
            "/fetcher",
            "-specialize-on-startup",
            "-specialize-request",
            request,
            "/userfunc",
          ],
          env: [{ name: "FISSION_INTERNAL_AUTH_SECRET", value: "secret" }],
          readinessProbe: { httpGet: { path: "/readiness-healthz", port: 8000 }, periodSeconds: 1 },
          volumeMounts,
        },
      ],
    },
  });
  await vi.waitUntil(async () => isPodReady(await kube.get(kinds.Pod, metadata)), patiently);
  const pod = await kube.get(kinds.Pod, metadata);

  const socket = new WebSocket(`ws://${pod.status.podIP}:8888/`);
  onTestFinished(() => socket.close());
  expect(String((await once(socket, "message"))[0])).toBe("welcome");
  const fieldSelector = "involvedObject.kind=Pod,type=Normal,reason=WsConnectionStarted";
  await expect
    .poll(async () => (await kube.list(kinds.Event, { namespace, fieldSelector })).items, patiently)
    .toMatchObject([{ involvedObject: { uid: pod.metadata.uid } }]);
  // Only the runtime may report without a signature.
  expect((await fetch(`http://${pod.status.podIP}:8000/wsevent/end`)).status).toBe(401);
});

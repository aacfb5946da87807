import { currentNode } from "@fnexec/test-cluster";
import { expect, it, onTestFinished } from "vitest";

it("runs an image packed from local files, and reaches it by its Service's name", async () => {
  const node = await currentNode();
  const namespace = await node.createNamespace();
  onTestFinished(() => node.deleteNamespace(namespace));
  const text = `require("http").createServer((_, res) => res.end(process.env.WORD)).listen(8080)`;
  const image = await node.importImage({
    name: "greeter",
    files: { "/srv/server.js": { text } },
    command: ["node", "server.js"],
    workingDir: "/srv",
    env: { WORD: "packed" },
  });
  await node.apply(
    `
apiVersion: v1
kind: Pod
metadata: { name: greeter, labels: { app: greeter } }
spec: { terminationGracePeriodSeconds: 0, containers: [{ name: main, image: "${image}" }] }
---
apiVersion: v1
kind: Service
metadata: { name: greeter }
spec: { selector: { app: greeter }, ports: [{ port: 80, targetPort: 8080 }] }`,
    namespace,
  );
  const call = () => fetch(`http://greeter.${namespace}/`, { signal: AbortSignal.timeout(2000) });
  await expect.poll(async () => (await call()).text(), { timeout: 60_000 }).toBe("packed");
});

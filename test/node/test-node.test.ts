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

it("refuses a pod's connections to a Service with no pods, and spends no ICMP on redirects", async () => {
  const node = await currentNode();
  const namespace = await node.createNamespace();
  onTestFinished(() => node.deleteNamespace(namespace));
  const text = `
    (function dial() {
      const socket = require("net").connect({ host: "empty", port: 80, timeout: 1000 });
      socket.on("timeout", () => socket.destroy(new Error("timeout")));
      socket.on("error", ({ code }) => {
        if (code !== "ECONNREFUSED") return dial();
        console.log(require("fs").readFileSync("/proc/net/snmp", "utf8"));
      });
    })();`;
  const files = { "/dial.js": { text } };
  const image = await node.importImage({ name: "dialler", files, command: ["node", "/dial.js"] });
  await node.apply(
    `
apiVersion: v1
kind: Service
metadata: { name: empty }
spec: { selector: { app: absent }, ports: [{ port: 80 }] }
---
apiVersion: v1
kind: Pod
metadata: { name: dialler }
spec: { restartPolicy: Never, containers: [{ name: main, image: "${image}" }] }`,
    namespace,
  );
  const kubectl = (...args) => node.kubectl([...args, "pod/dialler", "--namespace", namespace]);

  await kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=3m");

  const [names, counts] = (await kubectl("logs")).match(/^Icmp:.*/gm).map((it) => it.split(" "));
  expect(counts[names.indexOf("InRedirects")]).toBe("0");
});

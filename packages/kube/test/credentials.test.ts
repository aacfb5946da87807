import { kinds } from "@fnexec/core";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { TLSSocket } from "node:tls";
import { expect, test } from "vitest";
import {
  connect,
  pod,
  podName,
  reply,
  selfSigned,
  stubServer,
  temporaryFolder,
} from "./stub-server.js";

const { Pod } = kinds;

async function serverAccepting(token: string) {
  const accepted = { token };
  const server = await stubServer(({ headers }, out) => {
    if (headers.authorization === `Bearer ${accepted.token}`) reply(out, pod);
    else reply(out, { message: "Unauthorized" }, 401);
  });
  const sent = () => server.requests.map(({ headers }) => headers.authorization?.slice(7));
  return { ...server, accepted, sent };
}

test("a rotated token and one 401: reloads and retries once", async () => {
  const server = await serverAccepting("old");
  const folder = temporaryFolder();
  writeFileSync(join(folder, "token"), "old\n");
  const { kube } = await connect(server, { folder, user: { tokenFile: "token" } });
  await kube.get(Pod, podName);
  writeFileSync(join(folder, "token"), (server.accepted.token = "new"));
  await kube.get(Pod, podName);
  server.accepted.token = "unknown";
  await expect(kube.get(Pod, podName)).rejects.toMatchObject({ code: "unauthorized" });
  expect(server.sent()).toEqual(["old", "old", "new", "new", "new"]);
});

test("a token file is read again after a minute, and its loss keeps the last token", async () => {
  const server = await serverAccepting("new");
  const tokenFile = join(temporaryFolder(), "token");
  writeFileSync(tokenFile, "old");
  const { kube, clock } = await connect(server, { user: { tokenFile } });
  writeFileSync(tokenFile, "new");
  await clock.advance(60_000);
  await kube.get(Pod, podName);
  rmSync(tokenFile);
  await clock.advance(60_000);
  await kube.get(Pod, podName);
  expect(server.sent()).toEqual(["new", "new"]);
});

test("ten calls that need an exec plugin run it once, and once more after a 401", async () => {
  const server = await serverAccepting("1");
  const runs = join(temporaryFolder(), "runs");
  const plugin = `
    fs.appendFileSync(process.env.RUNS, "x");
    const status = { token: "" + fs.statSync(process.env.RUNS).size, expirationTimestamp: "2999-01-01T00:00:00Z" };
    console.log(JSON.stringify({ ...JSON.parse(process.env.KUBERNETES_EXEC_INFO), status }));`;
  const exec = {
    command: process.execPath,
    args: ["-e", plugin],
    env: [{ name: "RUNS", value: runs }],
  };
  const { kube, clock } = await connect(server, { user: { exec } });
  const tenCalls = () => Promise.all(Array.from({ length: 10 }, () => kube.get(Pod, podName)));
  await tenCalls();
  await clock.advance(120_000);
  await tenCalls();
  expect(readFileSync(runs, "utf8")).toBe("x");
  server.accepted.token = "2";
  await tenCalls();
  expect(readFileSync(runs, "utf8")).toBe("xx");
});

test.each([
  [{ command: "./absent", installHint: "Install it" }, /absent failed: .*ENOENT\nInstall it/],
  [{ args: ["-e", "console.error('log in first'); process.exit(1)"] }, /failed: log in first$/],
  [{ args: ["-e", "console.log('secret')"] }, /failed: its output is not JSON$/],
])(
  "a failing exec plugin is named with its reason, and nothing is sent: %j",
  async (exec, message) => {
    const server = await stubServer();
    const { kube } = await connect(server, {
      user: { exec: { command: process.execPath, ...exec } },
    });
    const expected = { code: "unauthorized", message: expect.stringMatching(message) };
    await expect(kube.get(Pod, podName)).rejects.toMatchObject(expected);
    expect(server.requests).toEqual([]);
  },
);

test("a rotated client certificate replaces the connections", async () => {
  const [identity, first, second] = [selfSigned("server"), selfSigned("one"), selfSigned("two")];
  const server = await stubServer(
    ({ socket }, out) => reply(out, (socket as TLSSocket).getPeerCertificate().subject),
    { ...identity, requestCert: true, ca: [first.cert, second.cert] },
  );
  const folder = temporaryFolder();
  const install = ({ cert, key }: typeof first) => {
    writeFileSync(join(folder, "cert"), cert);
    writeFileSync(join(folder, "key"), key);
  };
  install(first);
  const user = { "client-certificate": "cert", "client-key": "key" };
  const { kube, clock } = await connect(server, { folder, user, cluster: identity.trust });
  expect(await kube.get(Pod, podName)).toEqual({ CN: "one" });
  install(second);
  await clock.advance(60_000);
  expect(await kube.get(Pod, podName)).toEqual({ CN: "two" });
  await expect.poll(() => server.sockets.map((socket) => socket.destroyed)).toEqual([true, false]);
});

test("the server's certificate is checked against the authority and the name", async () => {
  const identity = selfSigned("server", "DNS:api.test");
  const server = await stubServer(undefined, identity);
  const get = async (cluster: object) =>
    (await connect(server, { cluster })).kube.get(Pod, podName);
  await expect(get({})).rejects.toThrow(/self.signed/);
  await expect(get(identity.trust)).rejects.toThrow(/does not match/);
  expect(await get({ ...identity.trust, "tls-server-name": "api.test" })).toEqual(pod);
  expect(await get({ "insecure-skip-tls-verify": true })).toEqual(pod);
});

test("a password and impersonation reach the server", async () => {
  const server = await stubServer();
  const user = { username: "u", password: "p", as: "other", "as-groups": ["a", "b"] };
  await (await connect(server, { user })).kube.get(Pod, podName);
  expect(server.requests[0]?.headers).toMatchObject({
    authorization: `Basic ${btoa("u:p")}`,
    "impersonate-user": "other",
    "impersonate-group": "a, b",
  });
});

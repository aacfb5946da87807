import { existsSync } from "node:fs";
import { chromium } from "playwright-core";
import { expect, it, onTestFinished } from "vitest";
import { PATIENTLY, copyOfExamples, runServer } from "./server-process.js";

const executablePath = [
  process.env.CHROMIUM_BIN,
  "/usr/bin/chromium",
  "/usr/bin/google-chrome",
].find((path) => path && existsSync(path));
const MARKUP = "<img src=x onerror=alert(1)>";

it("shows pools, cold starts and causes live, with users' words as text", async ({ skip }) => {
  if (!executablePath) skip("Chromium was not found: install it, or set CHROMIUM_BIN");
  const project = copyOfExamples();
  project.write("functions/counter.js", `throw new Error("${MARKUP}");`);
  project.write(
    "specs/counter.yaml",
    project.read("specs/counter.yaml").replace("Type: newdeploy", "Type: poolmgr"),
  );
  const server = runServer(["--port", "0", "--specs", project.specs]);
  onTestFinished(() => server.stop().then(project.remove));
  const browser = await chromium.launch({ executablePath });
  onTestFinished(() => browser.close());
  const url = await server.url();

  const page = await browser.newPage();
  const [origins, errors] = [new Set<string>(), [] as string[]];
  page.on("request", (request) => origins.add(new URL(request.url()).origin));
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => errors.push(message.text()));
  await page.goto(url);
  const textOf = (selector: string) => expect.poll(() => page.innerText(selector), PATIENTLY);
  await textOf("#pools").toMatch(/default\/node\s+poolmgr\s+\d of \d/);

  await Promise.all(["hello", "counter"].map((name) => fetch(`${url}/fission-function/${name}`)));
  project.write(
    "specs/broken.yaml",
    `apiVersion: fission.io/v1\nkind: Function\nmetadata: { name: "${MARKUP}" }\n`,
  );
  await textOf("#functions").toMatch(/hello\s+prod → hello-v2\s+poolmgr\s+warm/);
  await textOf("#functions").toContain(MARKUP);
  await textOf("#problems").toMatch(/broken.yaml:\d/);
  expect(await page.locator("#timeline td .phase.load").count()).toBeGreaterThan(0);
  expect(await page.locator("img").count()).toBe(0);

  await page.fill("#filter", "echo");
  expect(await page.locator("#functions tbody tr").count()).toBe(1);

  const state = await (await fetch(`${url}/status/state`)).json();
  const hello = state.functions.find(({ name }) => name === "hello");
  const version = (name) => ({ ...hello, name: `hello:${name}`, version: name, services: [] });
  const aliases = [{ name: "prod", version: "v9", secondaryVersion: "v10", weight: 90 }];
  state.functions = [version("v10"), { ...hello, aliases, warmFloor: 2 }, version("v9")];
  await page.route("**/status/state", (route) => route.fulfill({ json: state }));
  await page.fill("#filter", "");
  await textOf("#functions").toMatch(/prod → v9 90% · v10 10%.*1 of 2.*hello:v9.*hello:v10/s);
  await textOf("#totals").toMatch(/^1\s+functions/);
  await page.unrouteAll();
  expect([[...origins], errors]).toEqual([[url], []]);

  await server.stop();
  await textOf("#summary").toContain("disconnected");
});

// Copies the built server and the packages that it needs at run time into one folder, which is all
// that the image holds: node deploy/stage.js FOLDER, then node FOLDER/dist/main.js.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, realpathSync } from "node:fs";
import { basename, join, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";

const [target] = process.argv.slice(2);
if (!target) throw new Error("usage: node stage.js FOLDER");
const server = realpathSync(fileURLToPath(new URL("..", import.meta.url)));
const root = join(server, "../..");
if (!existsSync(join(server, "dist/main.js"))) throw new Error("build first: npm run build");

const query = ["ls", "--workspace", "executor-server", "--omit", "dev", "--all", "--parseable"];
const installed = execFileSync("npm", query, { cwd: root, encoding: "utf8" })
  .split("\n")
  .filter((path) => path.includes(`${sep}node_modules${sep}`));

/** Where each of our own packages goes. In the checkout they are links. */
const workspaces = new Map(
  installed
    .filter((path) => realpathSync(path) !== path)
    .map((path) => [realpathSync(path), join(target, relative(root, path))]),
).set(server, target);

for (const [source, destination] of workspaces) {
  const { files } = JSON.parse(readFileSync(join(source, "package.json"), "utf8"));
  for (const file of ["package.json", ...files]) copy(join(source, file), join(destination, file));
}
for (const path of installed.filter((it) => realpathSync(it) === it)) {
  const [source, destination] = [...workspaces].find(([it]) => path.startsWith(it + sep)) ?? [];
  copy(path, join(destination ?? target, relative(source ?? root, path)));
}

function copy(from, to) {
  // Nested packages that are needed are in the list themselves.
  const isNeeded = (path) => !/^node_modules$|\.(d\.[cm]?ts|map|tsbuildinfo)$/.test(basename(path));
  cpSync(from, to, { recursive: true, filter: isNeeded });
}

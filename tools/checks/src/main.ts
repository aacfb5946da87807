// usage: main.js [check...] | --update-api
import { checkApiReports, updateApiReports } from "./api-reports.js";
import { checkCodeBlocks } from "./code-blocks.js";
import { checkImports } from "./imports.js";
import { checkLinks } from "./links.js";
import { ROOT } from "./repository.js";
import { checkRootPackage } from "./root-package.js";
import { checkTarballs } from "./tarballs.js";

const CHECKS = new Map<string, (root: string) => string[] | Promise<string[]>>([
  ["imports", checkImports],
  ["root-package", checkRootPackage],
  ["api", checkApiReports],
  ["code-blocks", checkCodeBlocks],
  ["links", checkLinks],
  ["tarballs", checkTarballs],
]);

const args = process.argv.slice(2);
if (args[0] === "--update-api") {
  updateApiReports(ROOT);
} else {
  for (const name of args.length > 0 ? args : CHECKS.keys()) {
    const unknown = [`no such check: choose from ${[...CHECKS.keys()].join(", ")}`];
    const problems = (await CHECKS.get(name)?.(ROOT)) ?? unknown;
    console.log([`${problems.length > 0 ? "FAIL" : "ok"} ${name}`, ...problems].join("\n  "));
    if (problems.length > 0) process.exitCode = 1;
  }
}

import { availableParallelism } from "node:os";
import type { TestProjectConfiguration } from "vitest/config";

const project = (name: string, include: string[], test: object = {}): TestProjectConfiguration => ({
  extends: true,
  test: { name, include, ...test },
});

/** Suites that share one real cluster run one file at a time. */
const onRealCluster = { fileParallelism: false, testTimeout: 240_000, hookTimeout: 240_000 };

const inProcess = {
  // By default vitest leaves one core unused, which is half of a machine that has two.
  maxWorkers: availableParallelism(),
  testTimeout: 60_000,
  hookTimeout: 60_000,
  // The default of 1 s would make each wait for a condition a test of the machine's speed.
  expect: { poll: { timeout: 20_000 } },
};

export default [
  // Importing the packages again for each file would take a third of the run, so files share a process.
  project("unit", ["{packages,examples,tools}/*/test/**/*.test.ts", "test/local/**/*.test.ts"], {
    ...inProcess,
    exclude: ["tools/simulation/**"],
    isolate: false,
    unstubEnvs: true,
  }),
  // A history takes over `Math.random`, and repeats only if nothing else in its process draws from it.
  project("simulation", ["tools/simulation/test/**/*.test.ts"], inProcess),
  // An upgrade test has timed out when it shared its process with other files.
  project("release", ["test/release/**/*.test.ts"], inProcess),
  project("cluster", ["test/cluster/**/*.test.ts"], onRealCluster),
  project("node", ["test/node/**/*.test.ts"], onRealCluster),
  // The first file to run also packs Fission's images and installs it.
  project("interop", ["test/interop/**/*.test.ts"], { ...onRealCluster, hookTimeout: 600_000 }),
  project("interop-bench", ["test/interop/**/*.bench.ts"], onRealCluster),
  project("install", ["test/install/**/*.test.ts"], { testTimeout: 120_000, hookTimeout: 600_000 }),
];

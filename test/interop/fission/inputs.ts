import { existsSync } from "node:fs";
import { join } from "node:path";

const { FISSION_BIN = "", FISSION_ENVIRONMENTS = "", FISSION_CRDS = "" } = process.env;

/** Where Fission's own files are. None of them is part of this repository: see the README. */
export const inputs = {
  bundle: join(FISSION_BIN, "fission-bundle"),
  fetcher: join(FISSION_BIN, "fetcher"),
  cli: join(FISSION_BIN, "fission-cli"),
  nodeEnvironment: join(FISSION_ENVIRONMENTS, "node"),
  pythonEnvironment: join(FISSION_ENVIRONMENTS, "python"),
  /** The folder of Fission's chart. Optional. */
  chart: process.env.FISSION_CHART,
  /** Whether these are the files of a Fission after v1.27.0, which has no versions. */
  isNewer: existsSync(join(FISSION_CRDS, "fission.io_functionversions.yaml")),
};

const NEEDED = {
  FISSION_BIN: ["fission-bundle", "fetcher", "fission-cli"],
  FISSION_ENVIRONMENTS: [
    "node/server.js",
    "node/bin/node",
    "python/server.py",
    "python/bin/python3",
  ],
  FISSION_CRDS: ["fission.io_functions.yaml", "fission.io_httptriggers.yaml"],
};

/** Throws for a folder that is given and lacks a file. */
export function checkInputs(): void {
  const folders = { FISSION_BIN, FISSION_ENVIRONMENTS, FISSION_CRDS };
  for (const [variable, folder] of Object.entries(folders)) {
    const files = NEEDED[variable as keyof typeof NEEDED];
    const missing = files.filter((file) => !existsSync(join(folder, file)));
    if (missing.length > 0) throw new Error(`${variable} (${folder}) lacks ${missing.join(", ")}`);
  }
}

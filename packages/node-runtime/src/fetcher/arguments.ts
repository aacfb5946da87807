import { parseArgs } from "node:util";
import { parseJson } from "../http-server.js";
import { CONFIG_DIR, SECRET_DIR } from "../protocol.js";
import type { SpecializeBody } from "../protocol.js";

const USAGE =
  "usage: fetcher [-specialize-on-startup -specialize-request JSON] " +
  "[-secret-dir DIR] [-cfgmap-dir DIR] SHARED_DIR";

/** Reads the command line of Fission's fetcher, without the program, as options. Throws if bad. */
export function parseFetcherArguments(args: readonly string[]): {
  sharedDir: string;
  secretDir: string;
  configDir: string;
  specializeOnStartup?: SpecializeBody;
} {
  const { values, positionals } = parseArgs({
    // Fission writes long flags with one dash.
    args: args.map((it) => it.replace(/^-(?=[a-z]{2})/, "--")),
    allowPositionals: true,
    options: {
      "secret-dir": { type: "string", default: SECRET_DIR },
      "cfgmap-dir": { type: "string", default: CONFIG_DIR },
      "specialize-on-startup": { type: "boolean" },
      "specialize-request": { type: "string", default: "" },
    },
  });
  const [sharedDir] = positionals;
  if (!sharedDir || positionals.length > 1) throw new Error(USAGE);
  return {
    sharedDir,
    secretDir: values["secret-dir"],
    configDir: values["cfgmap-dir"],
    specializeOnStartup: values["specialize-on-startup"]
      ? (parseJson(values["specialize-request"]) as SpecializeBody)
      : undefined,
  };
}

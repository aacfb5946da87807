import { text } from "./formats.js";
import { UsageError } from "./usage-error.js";
import type { Variables } from "./variables.js";

const MASTER = "FISSION_INTERNAL_AUTH_SECRET";
const OLD_MASTER = "FISSION_INTERNAL_AUTH_SECRET_OLD";

/**
 * Reads the secrets that sign requests. Fission's versions disagree on one that is set but empty:
 * v1.27.0 takes it as unset, and later ones refuse to start. Only the later charts name the Secret,
 * so that variable says which rule the rest of the installation follows.
 */
export function readAuthSettings(variables: Variables, replaceFission: boolean, notices: string[]) {
  const isStrict = replaceFission && variables.read(`${MASTER}_NAME`, text) !== undefined;
  const blank = isStrict && [MASTER, OLD_MASTER].find((name) => variables.isBlank(name));
  if (blank) {
    throw new UsageError(
      `${blank} is set but has no value: put one into its Secret, or remove that key`,
    );
  }

  const authSecret = variables.read(MASTER, text);
  if (variables.isBlank(MASTER)) {
    if (authSecret) throw new UsageError(`${MASTER} is blank`);
    notices.push(
      `${MASTER} is set but EMPTY, so AUTHENTICATION IS OFF: whoever reaches ` +
        "this port can start functions. Put a value into its Secret, or remove the variable",
    );
  }

  const oldAuthSecret = variables.read(OLD_MASTER, text);
  if (oldAuthSecret && !authSecret) throw new UsageError(`${OLD_MASTER} needs ${MASTER}`);
  if (!oldAuthSecret || !variables.isBlank(OLD_MASTER)) return { authSecret, oldAuthSecret };
  notices.push(`${OLD_MASTER} has no effect: it is blank, so anyone could sign with it`);
  return { authSecret, oldAuthSecret: undefined };
}

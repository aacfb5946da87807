import { kinds } from "@fnexec/core";
import { expect, it } from "vitest";
import { createWorld } from "./world.ts";

it.each([
  ["static", true, { optional: true, accounts: 1 }],
  ["dynamic", false, { optional: true, accounts: 0 }],
  ["dynamic", true, { optional: false, accounts: 0 }],
])(
  "under %s tenancy with requireTenantKey %s, a fetcher gets %j",
  async (tenancy, requireTenantKey, { optional, accounts }) => {
    const world = await createWorld();
    const fetcher = { requireTenantKey };
    await world.start({ replaceFission: true, tenancy, strategy: { fetcher } });
    await world.deploy("newdeploy");
    const { env } = world.deployment().spec.template.spec.containers[1];
    const references = Object.fromEntries(env.map((it) => [it.name, it.valueFrom.secretKeyRef]));
    expect(env).toHaveLength(6);
    expect(references).toMatchObject({
      FISSION_INTERNAL_AUTH_SECRET: {
        name: "fission-internal-auth",
        key: "secret",
        optional: true,
      },
      FISSION_FETCHER_KEY: { name: "fission-internal-auth-keys", key: "fetcherKey", optional },
    });
    const made = world.store.list(kinds.ServiceAccount);
    expect(made.filter(({ metadata }) => metadata.name === "fission-fetcher")).toHaveLength(
      accounts,
    );
  },
);

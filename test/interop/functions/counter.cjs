const { readFileSync } = require("node:fs");

// Counts its calls in Fission's state service.
module.exports = async () => {
  const { FISSION_STATE_URL, FISSION_STATE_TOKEN_PATH } = process.env;
  const { namespace, keyspace, token } = JSON.parse(readFileSync(FISSION_STATE_TOKEN_PATH, "utf8"));
  const url = `${FISSION_STATE_URL}/v1/state/calls`;
  const headers = {
    authorization: `Bearer ${token}`,
    "x-fission-state-namespace": namespace,
    "x-fission-state-keyspace": keyspace,
  };
  const stored = await fetch(url, { headers });
  const calls = stored.ok ? Number(await stored.text()) + 1 : 1;
  const { ok, status } = await fetch(url, { method: "PUT", headers, body: `${calls}` });
  return { status: ok ? 200 : status, body: { keyspace, calls } };
};

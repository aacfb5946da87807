const { readFileSync } = require("node:fs");
const { hostname } = require("node:os");
const { setTimeout: work } = require("node:timers/promises");

const secret = readFileSync("/secrets/default/password/WORD", "utf8");

module.exports = async ({ request }) => {
  await work(Number(request.query.workMs ?? 0));
  return { status: 200, body: { version: "VERSION", pod: hostname(), secret } };
};

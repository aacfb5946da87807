const { readFileSync } = require("node:fs");

module.exports = async () => {
  const file = readFileSync("/secrets/app/login/WORD", "utf8");
  return { status: 200, body: { file, variables: process.env } };
};

export default async function whoami() {
  return { status: 200, body: { pod: process.env.HOSTNAME } };
}

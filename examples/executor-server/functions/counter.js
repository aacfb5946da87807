let calls = 0;

/** Shows which pod answers, and that a pod keeps its memory between calls. */
export default async function counter() {
  return { status: 200, body: { pod: process.env.HOSTNAME, calls: ++calls } };
}

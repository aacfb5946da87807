export default async function hello() {
  return { status: 200, headers: { "content-type": "text/plain" }, body: "Hello from v1!\n" };
}

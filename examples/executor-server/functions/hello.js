export default async function hello({ request }) {
  const name = request.query.name ?? "world";
  console.log(`greeting ${name}`);
  return { status: 200, headers: { "content-type": "text/plain" }, body: `Hello, ${name}!\n` };
}

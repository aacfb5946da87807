import { existsSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { format, resolveConfig } from "prettier";

/** Puts `blocks` between two lines of a Markdown page, which is created if it is missing. */
export async function replaceSection(
  page: string,
  { begin, end }: { begin: string; end: string },
  blocks: readonly string[],
): Promise<void> {
  const before = existsSync(page) ? await readFile(page, "utf8") : `${begin}\n${end}\n`;
  const [from, to] = [before.indexOf(begin), before.indexOf(end)];
  if (from < 0 || to < from) throw new Error(`${page} needs the lines ${begin} and ${end}`);
  const after = [before.slice(0, from) + begin, ...blocks, before.slice(to)].join("\n\n");
  await writeFile(
    page,
    await format(after, { ...(await resolveConfig(page)), parser: "markdown" }),
  );
}

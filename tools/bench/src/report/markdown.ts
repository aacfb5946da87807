/** A Markdown table. It leaves out each column whose header is in `optional` and whose cells are all alike. */
export function table(header: string[], lines: string[][], optional: string[] = []): string {
  const isShown = header.map(
    (name, column) =>
      !optional.includes(name) || lines.some((cells) => cells[column] !== lines[0]![column]),
  );
  return [header, header.map(() => "---"), ...lines]
    .map((cells) => `| ${cells.filter((_, column) => isShown[column]).join(" | ")} |`)
    .join("\n");
}

/** A link to the section of the same page that has this heading. */
export function linkToSection(heading: string): string {
  const anchor = heading.toLowerCase().replace(/[^\p{L}\p{N} _-]/gu, "");
  return `[${heading}](#${anchor.replaceAll(" ", "-")})`;
}

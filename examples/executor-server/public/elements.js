/** Builds an element. Strings among the children become text nodes, so they are never markup. */
export function element(tagAndClasses, ...children) {
  const [tag, ...classes] = tagAndClasses.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.flat().filter((child) => child !== undefined && child !== false));
  return node;
}

/** A heading may start with `#` to align its column as numbers. */
export function table(headings, rows) {
  const cell = (tag, content, column) =>
    element(headings[column].startsWith("#") ? `${tag}.number` : tag, content);
  const head = headings.map((text, column) => cell("th", text.replace("#", ""), column));
  const body = rows.map((row) =>
    element(
      "tr",
      row.map((content, column) => cell("td", content, column)),
    ),
  );
  return element("table", element("thead", element("tr", head)), element("tbody", body));
}

export function withTitle(node, title) {
  node.title = title;
  return node;
}

export const note = (text) => element("p.note", text);

export function resourceName({ namespace, name }) {
  return element("span.name", element("span.muted", `${namespace}/`), name);
}

export function duration(ms) {
  if (ms < 10) return `${Math.max(0, ms).toFixed(1)} ms`;
  if (ms < 1000) return `${Math.round(ms)} ms`;
  return ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.round(ms / 60_000)} min`;
}

export const timeOfDay = (epochMs) => new Date(epochMs).toTimeString().slice(0, 8);

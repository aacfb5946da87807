import { Figures } from "../figures.js";
import { OURS } from "../samples.js";
import type { Measurement, ReportedRow } from "../row.js";
import { formatNumber } from "../statistics.js";

const [WIDTH, LEFT, BAR_WIDTH, LINE] = [720, 170, 440, 24];

/** Draws the row's first metric from zero: a bar for each median, a whisker for each range. */
export function drawChart(row: ReportedRow, settings: Record<string, Measurement>): string {
  const [metric, { label, unit }] = Object.entries(row.metrics)[0]!;
  const groups = Object.entries(settings).map(([setting, { samples }]) => {
    const figures = new Figures(samples);
    const bars = Object.keys(samples)
      .map((name) => ({ name, ...figures.of(name, metric), values: figures.values(name, metric) }))
      .filter(({ values }) => values.length > 0);
    return { setting, bars };
  });
  const largest = Math.max(
    0,
    ...groups.flatMap(({ bars }) => bars.flatMap(({ values }) => values)),
  );
  const x = (value: number): number => LEFT + Math.round((BAR_WIDTH * value) / (largest || 1));

  let y = LINE;
  const title = row.work.replaceAll("`", "");
  const shapes = [
    text(12, y, title, 'font-weight="bold"'),
    text(12, (y += 20), `${label} (${unit})`),
  ];
  for (const { setting, bars } of groups) {
    shapes.push(text(12, (y += LINE + 6), setting, 'font-style="italic"'));
    for (const { name, value, isLowerBound, values } of bars) {
      y += LINE;
      const [low, high] = [x(Math.min(...values)), x(Math.max(...values))];
      const fill = name === OURS ? "#0969da" : "#9aa4af";
      shapes.push(
        text(LEFT - 8, y, name, 'text-anchor="end"'),
        `<rect x="${LEFT}" y="${y - 13}" width="${Math.max(1, x(value) - LEFT)}" height="17" fill="${fill}"/>`,
        `<path d="M${low} ${y - 4.5}H${high}" stroke="#1f2328" stroke-width="2"/>`,
        text(high + 8, y, `${isLowerBound ? "≥ " : ""}${formatNumber(value)}`),
      );
    }
  }
  const size = `width="${WIDTH}" height="${y + 16}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="13" fill="#1f2328">`,
    `<title>${escaped(title)}</title>`,
    `<rect ${size} fill="#fff"/>`,
    ...shapes,
    "</svg>\n",
  ].join("\n");
}

function text(x: number, y: number, content: string, attributes = ""): string {
  return `<text x="${x}" y="${y}" ${attributes}>${escaped(content)}</text>`;
}

function escaped(content: string): string {
  return content.replace(/[<&>]/g, (character) => `&#${character.charCodeAt(0)};`);
}

import { formatEstimate, ratio } from "../checks.js";
import { Figures } from "../figures.js";
import type { ReportedRow, Results } from "../row.js";
import { linkToSection, table } from "./markdown.js";
import { judgeRow } from "./verdicts.js";
import type { Judgement } from "./verdicts.js";

/** One line for each row: its first metric under its first setting, and how its targets stand. */
export function summaryTable(rows: readonly ReportedRow[], results: Results): string {
  const lines = rows.map((row) => {
    const measurement = Object.values(results[row.id] ?? {})[0];
    if (!measurement) return [row.work, "", "", "", "", "not measured"];
    const cells = headlineCells(row, new Figures(measurement.samples));
    return [linkToSection(row.work), ...cells, standing(judgeRow(row, results))];
  });
  return table(["Work", "Figure", "fnexec", "Compared with", "Ratio", "Targets"], lines);
}

/** Names each machine once, and the rows too if they were not all measured on one. */
export function originOf(rows: readonly ReportedRow[], results: Results): string {
  const origins = rows.flatMap(({ id }) =>
    Object.values(results[id] ?? {}).map(({ machine, measuredAt }) => ({
      id,
      machine,
      day: measuredAt.slice(0, 10),
    })),
  );
  const machines = [...new Set(origins.map(({ machine }) => machine))];
  const sentences = machines.map((machine) => {
    const here = origins.filter((it) => it.machine === machine);
    const days = [...new Set(here.map(({ day }) => day))].sort();
    const when = days.length > 1 ? `from ${days[0]} to ${days.at(-1)}` : `on ${days[0]}`;
    const ids = [...new Set(here.map(({ id }) => `\`${id}\``))];
    return `Measured ${when}${machines.length > 1 ? ` (${ids.join(", ")})` : ""}: ${machine}.`;
  });
  return sentences.join(" ");
}

function headlineCells({ metrics, headline = {} }: ReportedRow, figures: Figures): string[] {
  const [metric, { label, unit }] = Object.entries(metrics)[0]!;
  const rival = headline.against ?? figures.bestUpstream(metric, headline.better);
  const ours = figures.ours(metric);
  const price = headline.price?.(figures);
  const cells = [price ? `${label}, ${price}` : label, formatEstimate(ours, ` ${unit}`)];
  if (rival === undefined) return [...cells, "", ""];
  const theirs = figures.of(rival, metric);
  const share = ratio(ours, theirs);
  return [
    ...cells,
    `${rival}: ${formatEstimate(theirs, ` ${unit}`)}`,
    Number.isFinite(share.value) ? formatEstimate(share, "×") : "",
  ];
}

function standing(judgements: Judgement[]): string {
  const count = (verdict: Judgement["verdict"]): number =>
    judgements.filter((it) => it.verdict === verdict).length;
  if (count("broken") > 0) return "**a run broke**";
  if (count("holds") === judgements.length) return "hold";
  const parts = [
    count("short") > 0 && `**${count("short")} short**`,
    count("open") > 0 && `${count("open")} open`,
  ];
  return `${parts.filter(Boolean).join(", ")} of ${judgements.length}`;
}

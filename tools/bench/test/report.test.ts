import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, it, onTestFinished } from "vitest";
import { parsePlan } from "../src/command-line.js";
import { Figures } from "../src/figures.js";
import { loadResults, saveMeasurement } from "../src/report/result-store.js";
import { writeReport } from "../src/report/write-report.js";
import { upstreamVersions } from "../src/rig/contenders.js";
import type { Samples } from "../src/samples.js";
import { ROWS } from "../src/rows/all-rows.js";
import { NODE_ROWS } from "../src/rows/full-node.js";

const judge = (id: string, samples: Samples) =>
  ROWS.find((row) => row.id === id)!.judge(new Figures(samples), () => new Figures());

describe("verdicts", () => {
  const ours = [{ finishedMs: 4000 }, { finishedMs: 5000 }, { finishedMs: 60_000 }];

  it("compares medians with the better version of upstream", () => {
    const samples = {
      fnexec: ours,
      "Fission a": [{ finishedMs: 99_000 }],
      "Fission b": [{ finishedMs: 40_000 }],
    };
    expect(judge("many-cold", samples)[0]).toMatchObject({ measured: "8×", verdict: "short" });
  });

  it.each([
    [60_000, "≥ 12×", "holds"],
    [30_000, "≥ 6×", "open"],
  ])("takes upstream cut off at %i ms as a bound", (finishedMs, measured, verdict) => {
    const samples = { fnexec: ours, "Fission a": [{ finishedMs, cutOff: 1 }] };
    expect(judge("many-cold", samples)[0]).toMatchObject({ measured, verdict });
  });

  it("never passes on a run of ours that was cut off", () => {
    const samples = {
      fnexec: [{ p99Ms: 10_000, cutOff: 1 }],
      "Fission a": [{ p99Ms: 10_000, cutOff: 1 }],
    };
    expect(judge("shared-pods", samples)[1]?.verdict).toBe("open");
  });

  it("judges the floors without upstream, and leaves the ratios open", () => {
    const verdicts = judge("many-cold", { fnexec: ours }).map(({ verdict }) => verdict);
    expect(verdicts.slice(0, 2)).toEqual(["open", "holds"]);
  });

  it("compares both kinds of cold start with upstream's newest version", () => {
    const samples = {
      fnexec: [{ addedMs: 10, instantMs: 12 }],
      "Fission old": [{ addedMs: 60, instantMs: 80 }],
      "Fission new": [{ addedMs: 20, instantMs: 20 }],
    };
    expect(judge("cold-start", samples)).toMatchObject([
      { target: expect.stringContaining("Fission new"), measured: "0.5×", verdict: "holds" },
      { measured: "0.6×", verdict: "short" },
    ]);
  });

  it("lets no median hide a failed call", () => {
    const samples = { fnexec: [{ failed: 0 }, { failed: 0 }, { failed: 1 }] };
    expect(judge("short-calls", samples).at(-1)?.verdict).toBe("short");
  });

  it("passes nothing that was not measured", () => {
    expect(new Set(ROWS.flatMap(({ id }) => judge(id, {}).map(({ verdict }) => verdict)))).toEqual(
      new Set(["open"]),
    );
  });
});

describe("the report", () => {
  it("keeps other settings and the page's own text when a row is run again", async () => {
    const dir = await mkdtemp(join(tmpdir(), "report-"));
    onTestFinished(() => rm(dir, { recursive: true }));
    const page = join(dir, "page.md");
    await writeFile(
      page,
      "Before\n\n<!-- results: written by npm run bench -->\n<!-- end of results -->\n\nAfter\n",
    );
    const origin = { measuredAt: "2026-01-01T00:00:00Z", machine: "a machine", quick: false };
    for (const [setting, addedMs] of [
      ["raised", 777],
      ["default", 20],
      ["raised", 10],
    ] as const) {
      const samples = {
        fnexec: [{ addedMs }, { addedMs: addedMs + 2 }],
        "Fission <1>": [{ addedMs: 100 }],
      };
      await saveMeasurement(dir, "wake", setting, { ...origin, samples });
      await writeReport(ROWS, dir, page);
    }
    const text = await readFile(page, "utf8");
    expect(text).toMatch(/^Before\n.*11 \(10–12\).*21 \(20–22\).*After\n$/s);
    expect(text).not.toContain("777");
    expect(await readFile(join(dir, "wake.svg"), "utf8")).toContain("Fission &#60;1&#62;");
  });

  it("opens with a line for each row, real pods first, and names the machine once", async () => {
    const dir = await mkdtemp(join(tmpdir(), "report-"));
    onTestFinished(() => rm(dir, { recursive: true }));
    const origin = { measuredAt: "2026-01-01T00:00:00Z", machine: "a machine", quick: false };
    const measured = {
      trace: {
        fnexec: [{ coldStarts: 10, podStarts: 160 }],
        "fixed 10 min": [{ coldStarts: 40, podStarts: 40 }],
      },
      wake: { fnexec: [{ addedMs: 1 }, { broken: 1 }] },
      "node-cold-start": { fnexec: [{ totalMs: 80 }], "Fission a": [{ totalMs: 100 }] },
    };
    for (const [id, samples] of Object.entries(measured)) {
      await saveMeasurement(dir, id, "usual", { ...origin, samples });
    }
    await writeReport(ROWS, dir, join(dir, "page.md"));
    const text = await readFile(join(dir, "page.md"), "utf8");
    const lines = text.split("\n\n")[1].replace(/ +/g, " ").split("\n").slice(2);
    expect(lines).toHaveLength(NODE_ROWS.length + ROWS.length);
    expect(lines[0]).toContain("(#real-pods-cold-start-from-a-warm-pool)");
    expect(lines[0]).toContain("| 80 ms | Fission a: 100 ms | 0.8× | **1 short**, 1 open of 2 |");
    expect(lines.find((it) => it.includes("trace"))).toMatch(/4× as many pod starts.*0.25×/);
    expect(lines.find((it) => it.includes("[Wake"))).toContain("a run broke");
    expect(text.match(/a machine/g)).toHaveLength(1);
  });

  it("publishes no figure from a small scale", async () => {
    const results = await loadResults(
      fileURLToPath(new URL("../../../docs/benchmarks", import.meta.url)),
    );
    expect(
      Object.values(results)
        .flatMap((row) => Object.values(row))
        .filter(({ quick }) => quick),
    ).toEqual([]);
  });
});

describe("the command line", () => {
  const root = fileURLToPath(new URL("../../..", import.meta.url));

  it("runs rows in the table's order, and reads paths from where it was started", () => {
    const plan = parsePlan(["--rows=scale,wake", "--trace=data"], ROWS, "/home");
    expect([plan.rows.map(({ id }) => id), plan.trace]).toEqual([["wake", "scale"], "/home/data"]);
  });

  it.each([
    ["--rows=nope"],
    ["--runs=0"],
    ["--runs=x"],
    ["--limits=none"],
    ["--out=docs", "--quick"],
    ["--what"],
  ])("refuses %s by name", (...args) => {
    expect(() => parsePlan(args, ROWS, root)).toThrow(args[0].split("=")[0]);
  });

  it("refuses a folder without upstream's program", () => {
    expect(() => upstreamVersions(root)).toThrow(/FISSION_BIN: .*fission-bundle/);
  });
});

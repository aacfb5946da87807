import { mkdir, readFile, readdir, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import type { Measurement, Results } from "../row.js";

/** Reads the results in a folder, which holds one JSON file a row. */
export async function loadResults(dir: string): Promise<Results> {
  await mkdir(dir, { recursive: true });
  const results: Results = {};
  for (const file of (await readdir(dir)).filter((name) => name.endsWith(".json"))) {
    const text = await readFile(join(dir, file), "utf8");
    results[basename(file, ".json")] = JSON.parse(text) as Results[string];
  }
  return results;
}

/** Replaces one setting of one row, and keeps all else. */
export async function saveMeasurement(
  dir: string,
  id: string,
  setting: string,
  measurement: Measurement,
): Promise<void> {
  const row = { ...(await loadResults(dir))[id], [setting]: measurement };
  await writeFile(join(dir, `${id}.json`), `${JSON.stringify(row, undefined, 2)}\n`);
}

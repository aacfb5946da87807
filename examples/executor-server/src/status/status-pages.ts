import { readFile } from "node:fs/promises";
import type { RequestListener, ServerResponse } from "node:http";
import { messageOf } from "@fnexec/core";
import type { Executor } from "@fnexec/core";
import type { Cluster } from "../cluster.js";
import { statusState } from "./status-state.js";

type Pages = Record<string, RequestListener>;

const ASSETS = new URL("../../public/", import.meta.url);
const HEADERS = {
  "Cache-Control": "no-store",
  "Content-Security-Policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; " +
    "img-src data:; base-uri 'none'; frame-ancestors 'none'",
};

/** The live page, its assets and the state that it asks for each second, by path. */
export function statusPages(executor: Executor, cluster: Cluster): Pages {
  const script = (name: string) => [`/status/${name}.js`, asset(`${name}.js`, "text/javascript")];
  return {
    "/": (_request, response) => response.writeHead(302, { Location: "status" }).end(),
    "/status": asset("status.html", "text/html"),
    "/status/status.css": asset("status.css", "text/css"),
    ...Object.fromEntries(["status", "sections", "timeline", "elements"].map(script)),
    "/status/state": (request, response) => {
      const filter = new URLSearchParams(request.url!.split("?")[1]).get("filter") ?? "";
      const json = statusState(executor, filter).then((state) =>
        JSON.stringify({ ...state, specErrors: cluster.specErrors() }),
      );
      send(response, "application/json", json);
    },
  };
}

/** Serves those pages and nothing else. */
export function statusSite(pages: Pages): RequestListener {
  return (request, response) => {
    const [path = ""] = request.url!.split("?");
    if (Object.hasOwn(pages, path)) pages[path]!(request, response);
    else response.writeHead(404).end();
  };
}

function asset(file: string, type: string): RequestListener {
  return (_request, response) => send(response, type, readFile(new URL(file, ASSETS), "utf8"));
}

function send(response: ServerResponse, type: string, body: Promise<string>): void {
  const headers = { ...HEADERS, "Content-Type": `${type}; charset=utf-8` };
  body.then(
    (text) => response.writeHead(200, headers).end(text),
    (error) => response.writeHead(500).end(`${messageOf(error)}\n`),
  );
}

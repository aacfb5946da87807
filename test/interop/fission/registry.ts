import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { gzipSync } from "node:zlib";

const OCI = "application/vnd.oci.image";

/** A read-only OCI registry in this process. It has one repository, with one tag. */
export class Registry {
  /** The `User-Agent` of each request for a layer. */
  readonly pullers: string[] = [];
  readonly #address: string;
  readonly #contents = new Map<string, { mediaType: string; bytes: Buffer }>();
  /** Fission's fetcher pulls by the tag, and then compares the digest. */
  #taggedDigest = "";
  readonly #server = createServer(({ url = "", headers }, response) => {
    if (url === "/v2/") return void response.end("{}");
    const digest = /sha256:\w+/.exec(url)?.[0] ?? this.#taggedDigest;
    const found = this.#contents.get(digest);
    if (!found) return void response.writeHead(404).end();
    if (found.mediaType.includes(".layer.")) this.pullers.push(headers["user-agent"] ?? "");
    response.setHeader("content-type", found.mediaType);
    response.setHeader("content-length", found.bytes.length);
    response.setHeader("docker-content-digest", digest).end(found.bytes);
  });

  /** `address` is `host:port`. */
  constructor(address: string) {
    this.#address = address;
  }

  async start(): Promise<void> {
    const { hostname, port } = new URL(`http://${this.#address}`);
    await once(this.#server.listen(Number(port), hostname), "listening");
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }

  /** Serves an image that holds only one file of a local folder, and returns its reference. */
  publish(folder: string, file: string): string {
    const tar = execFileSync("tar", ["-C", folder, "-c", file]);
    const config = {
      architecture: process.arch === "x64" ? "amd64" : process.arch,
      os: "linux",
      rootfs: { type: "layers", diff_ids: [digestOf(tar)] },
    };
    const manifest = {
      schemaVersion: 2,
      mediaType: `${OCI}.manifest.v1+json`,
      config: this.#add(`${OCI}.config.v1+json`, Buffer.from(JSON.stringify(config))),
      layers: [this.#add(`${OCI}.layer.v1.tar+gzip`, gzipSync(tar))],
    };
    const { digest } = this.#add(manifest.mediaType, Buffer.from(JSON.stringify(manifest)));
    this.#taggedDigest = digest;
    return `${this.#address}/code:1@${digest}`;
  }

  #add(mediaType: string, bytes: Buffer): { mediaType: string; digest: string; size: number } {
    const digest = digestOf(bytes);
    this.#contents.set(digest, { mediaType, bytes });
    return { mediaType, digest, size: bytes.length };
  }
}

function digestOf(bytes: Buffer): string {
  return `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
}

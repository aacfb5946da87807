import http from "node:http";
import net from "node:net";

export function httpProxy() {
  return http.createServer().on("connect", (request, client: net.Socket) => {
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    tunnel(client, Number(request.url?.split(":")[1]));
  });
}

export function socksProxy() {
  return net.createServer((client) =>
    client.once("data", () => {
      client.write(Buffer.from([5, 0]));
      client.once("data", (request) => {
        client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
        tunnel(client, request.readUInt16BE(request.length - 2));
      });
    }),
  );
}

function tunnel(client: net.Socket, port: number) {
  const upstream = net.connect(port, "127.0.0.1").on("error", () => client.destroy());
  client.pipe(upstream).pipe(client);
}

// A game on Colyseus, in rooms of 10. The argument is the version: 0.17 or 0.18.

const http = require("node:http");
const { createRequire } = require("node:module");
const { seen, say, delay } = require("./game");

const isOld = process.argv[2] === "0.17";
const load = isOld ? createRequire(`${__dirname}/colyseus-0.17/`) : require;
const { Server, Room, ServerError } = load("@colyseus/core");
const { WebSocketTransport } = load("@colyseus/ws-transport");
const { schema, t } = load("@colyseus/schema");

const Player = isOld
  ? schema({ name: "string", x: "float32", z: "float32" })
  : schema({ name: t.string(), x: t.float32(), z: t.float32() }, "Player");
const State = isOld ? schema({ players: { map: Player } }) : schema({ players: t.map(Player) }, "State");

class Arena extends Room {
  maxClients = 10;

  onCreate() {
    seen.rooms++;
    this.state = new State();
    this.onMessage("move", (client, { x, z }) => {
      seen.moves++;
      Object.assign(this.state.players.get(client.sessionId), { x, z });
    });
    this.onMessage("skill", async (client, { id }) => {
      await delay();
      return { done: id };
    });
    this.onMessage("cast", (client, { id }) => delay().then(() => client.send("cast_done", { done: id })));
    this.onMessage("cheat", (client, message, context) => context.reject("not allowed"));
  }

  onJoin(client, { name }) {
    if (name === "intruder") throw new ServerError(403, "not on the list");
    seen.joins++;
    this.state.players.set(client.sessionId, new Player().assign({ name, x: 100, z: -100 }));
  }

  onLeave(client, code) {
    seen.leaves += code === 4000;
    this.state.players.delete(client.sessionId);
  }
}

// It wants a token, and sends its bots to a second port.
class Vip extends Arena {
  static onAuth(token, { level }) {
    return token === "sesame" && level === 3;
  }
}

async function main() {
  const [web, second] = [http.createServer(), http.createServer()];
  Object.assign(seen, { rooms: 0, on_second_port: 0 });
  second.on("upgrade", (...upgrade) => {
    seen.on_second_port++;
    web.emit("upgrade", ...upgrade);
  });
  await new Promise((resolve) => second.listen(0, "127.0.0.1", resolve));
  const server = new Server({
    transport: new WebSocketTransport({ server: web, pingInterval: Number(process.env.PING_MS ?? 3000) }),
    publicAddress: process.env.SECOND_PORT && `127.0.0.1:${second.address().port}`,
    gracefullyShutdown: false,
    greet: false,
  });
  server.define("arena", Arena);
  server.define("vip", Vip);
  await server.listen(0, "127.0.0.1");
  say({ port: web.address().port });
}

main();

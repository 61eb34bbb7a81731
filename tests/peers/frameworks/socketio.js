// A game on Socket.IO. The namespace /vip wants the token "sesame".

const http = require("node:http");
const { Server } = require("socket.io");
const { seen, say, delay } = require("./game");

const web = http.createServer();
const io = new Server(web, { pingInterval: 300, pingTimeout: 1500 });
seen.acknowledged = 0;

function play(socket) {
  socket.on("join", ({ name }, reply) => {
    seen.joins++;
    socket.data.name = name;
    socket.emit("map", { tiles: Buffer.from("41") }, Buffer.from("2"));
    socket.emit("ready?", "now", 7, (answer) => (seen.acknowledged += answer.number === 7));
    reply({ ok: true });
  });
  socket.on("move", ({ x, z }) => {
    seen.moves++;
    socket.broadcast.emit("moved", { name: socket.data.name, x, z });
  });
  socket.on("skill", ({ id }, reply) => delay().then(() => reply({ done: id })));
  socket.on("insult", () => socket.disconnect());
  socket.on("disconnect", (reason) => (seen.leaves += reason === "client namespace disconnect"));
}

io.on("connection", play);
io.of("/vip")
  .use((socket, next) => next(socket.handshake.auth.token === "sesame" ? undefined : new Error("members only")))
  .on("connection", play);
web.listen(0, "127.0.0.1", () => say({ port: web.address().port }));

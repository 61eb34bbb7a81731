// A bot for @colyseus/loadtest that walks in a circle, with 20 moves a second.

const { cli } = require("@colyseus/loadtest");
const { Client } = require("@colyseus/sdk");

cli(async ({ endpoint, roomName, clientId }) => {
  const room = await new Client(endpoint).joinOrCreate(roomName, { name: `bot${clientId}` });
  let angle = clientId;
  setInterval(() => {
    angle += 0.01;
    room.send("move", { x: 20 * Math.cos(angle), z: 20 * Math.sin(angle) });
  }, 50);
});

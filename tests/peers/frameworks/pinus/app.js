// A game on Pinus: one connector, for WebSocket and TCP. With `packed`, it has a dictionary and schemas.

const isPacked = process.argv[2] === "packed";
process.argv.splice(2, Infinity, "id=connector-1", "serverType=connector", "frontend=true", "host=127.0.0.1", "clientPort=1");
process.env.POMELO_LOGGER = "off";

const net = require("node:net");
require("reflect-metadata");
const { pinus } = require("pinus");
const { say } = require("../game");

// Pinus takes no port 0, and binds every interface.
const listen = net.Server.prototype.listen;
let connector;
net.Server.prototype.listen = function () {
  connector = this;
  return listen.call(this, 0, "127.0.0.1");
};

const app = pinus.createApp({ base: __dirname });
// In place of the link to a master, which only starts and watches processes.
app.load("__monitor__", {});
app.set("connectorConfig", {
  connector: pinus.connectors.hybridconnector,
  heartbeat: 1,
  setNoDelay: true,
  useDict: isPacked,
  useProtobuf: isPacked,
  checkClient: (type) => type !== "ancient",
});
app.start(() => setImmediate(() => say({ port: connector.address().port })));

// Changes a Colyseus state at random, and prints its description and its patches as JSON lines. With each
// patch goes what Colyseus's own decoder makes of it. The argument is the version: 0.17 or 0.18.

const { createRequire } = require("node:module");

const isOld = process.argv[2] === "0.17";
const load = isOld ? createRequire(`${__dirname}/colyseus-0.17/`) : require;
const { schema, t, Encoder, Reflection, ArraySchema } = load("@colyseus/schema");

const SCALARS = ["number", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"];
const one = (type) => (isOld ? type : typeof type === "string" ? t[type]() : t.ref(type));
const many = (kind, type) => (isOld ? { [kind]: type } : t[kind](type));

const Item = schema({ name: one("string"), isRare: one("boolean") }, "Item");
const Sword = (Item.extend ?? Item.extends).call(Item, { damage: one("number") }, "Sword");
const quantized = isOld
  ? {}
  : {
      angle: t.quantized({ min: 0, max: 360, bits: 8, mode: "wrap" }),
      speed: t.quantized({ min: -500, max: 500 }),
      height: t.quantized({ min: -100, max: 900, bits: 32 }),
    };
const scalars = Object.fromEntries(SCALARS.map((type) => [type, one(type)]));
const Player = schema({ ...scalars, ...quantized, held: one(Item), bag: many("array", Item) }, "Player");
const State = schema(
  { players: many("map", Player), scores: many("map", "number"), log: many("array", "string"), best: one(Player) },
  "State",
);

let seed = 1;
const random = (count) => (seed = (seed * 48271) % 2147483647) % count;
const pick = (choices) => choices[random(choices.length)];
const text = () => "é".repeat(pick([0, 1, 20, 130])) + random(1000);
const number = () => pick([1, -1, 0.5]) * random(pick([30, 250, 60000, 2e9]));
const item = () => (random(2) ? new Item() : new Sword().assign({ damage: number() })).assign({ name: text(), isRare: !random(2) });

const state = new State();
const key = () => `p${random(4)}`;
const withPlayer = (change) => () => {
  const player = state.players.get(key());
  if (player) change(player);
};
// 0.17 garbles a reversal that shares its patch with other changes.
const LIST_METHODS = ["shift", "pop", ...(isOld ? [] : ["reverse"])];
const changes = [
  () => state.players.set(key(), new Player()),
  () => state.players.has(key()) && random(2) && state.players.delete(pick([...state.players.keys()])),
  () => random(10) || state.players.clear(),
  () => state.scores.set(key(), number()),
  () => random(10) || state.scores.clear(),
  () => state.log.push(text()),
  () => state.log.unshift(text()),
  () => state.log.length && state.log[pick(LIST_METHODS)](),
  () => state.log.length && (state.log[random(state.log.length)] = text()),
  () => random(5) || (state.log = new ArraySchema(text())),
  withPlayer((player) => (state.best = player)),
  withPlayer((player) => (player[pick([...SCALARS, ...Object.keys(quantized)])] = random(100) + 1)),
  withPlayer((player) => (player[pick(["number", "int8", "int16", "int32", "float32", "float64"])] = number())),
  withPlayer((player) => (player.held = random(3) ? item() : undefined)),
  withPlayer((player) => player.bag.push(item(), item())),
  withPlayer((player) => player.bag.length && player.bag.splice(random(player.bag.length), 1)),
  withPlayer((player) => player.bag.length && (pick([...player.bag]).name = text())),
];

Encoder.BUFFER_SIZE = 1 << 16;
const encoder = new Encoder(state);
const description = Buffer.from(Reflection.encode(encoder));
const decoder = Reflection.decode(description);
console.log(JSON.stringify({ hex: description.toString("hex") }));
for (let round = 0; round < 1000; round++) {
  for (let count = round ? random(3) + 1 : 20; count > 0; count--) pick(changes)();
  const patch = Buffer.from(round ? encoder.encode() : encoder.encodeAll());
  encoder.discardChanges();
  decoder.decode(patch);
  console.log(JSON.stringify({ hex: patch.toString("hex"), state: decoder.state, objects: decoder.root.refs.size }));
}

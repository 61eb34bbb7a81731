// A server of the given release that holds every move to the game's rules. It prints its port, and
// then its score as one JSON line a second.
'use strict'

const { createDeserializer, createSerializer } = require('minecraft-protocol')
const nbt = require('prismarine-nbt')
const { listen, print } = require('../minecraft/strict')
const { Land } = require('./land')
const { judge } = require('./rules')

const VIEW_DISTANCE = 1
const MOST_FLOATING_TICKS = 80
const SAFE_FALL = 3
// A bot's minute is counted in moves, so that a busy machine does not shorten it.
const MOVES_A_MINUTE = 1200

const version = process.argv[2]
const registry = require('prismarine-registry')(version)
const land = new Land(registry)
const players = []
const score = { moves: 0, setBacks: 0, kicks: 0, burns: 0, hardFalls: 0, climbs: 0, swims: 0 }

const serializer = createSerializer({ state: 'play', isServer: true, version })
const packets = new Map()

function chunkPacket (x, z) {
  const chunk = land.chunk(x, z)
  if (!packets.has(chunk)) {
    const light = registry.version['>=']('1.18') ? chunk.dumpLight() : {}
    const parts = { groundUp: true, bitMap: chunk.getMask(), heightmaps: nbt.comp({}), biomes: chunk.dumpBiomes(), blockEntities: [] }
    packets.set(chunk, serializer.createPacketBuffer({ name: 'map_chunk', params: { x, z, chunkData: chunk.dump(), ...parts, ...light } }))
  }
  return packets.get(chunk)
}

function chunksAround (place, distance) {
  const side = 2 * distance + 1
  const [west, , north] = place.map(part => (Math.floor(part) >> 4) - distance)
  return Array.from({ length: side * side }, (_, index) => chunkPacket(west + index % side, north + Math.floor(index / side)))
}

class Player {
  constructor (client) {
    const [x, z] = [8, -2 - 3 * players.length]
    Object.assign(this, { client, place: [x + 0.5, land.surface(x, z), z + 0.5], moves: 0, floatingTicks: 0, fallen: 0, teleports: 0 })
    this.chunks = new Set()
    this.columns = new Set()
    const classic = { gameMode: 0, dimension: 0, difficulty: 0, maxPlayers: 99, levelType: 'default', reducedDebugInfo: false }
    client.write('login', { ...classic, ...registry.loginPacket, entityId: players.length })
    this.sendChunks()
    this.teleport()
    client.on('teleport_confirm', ({ teleportId }) => { this.isAway &&= teleportId !== this.teleports })
    for (const name of ['position', 'position_look']) client.on(name, packet => this.move(packet))
    client.on('end', () => { this.isFloating = false })
  }

  sendChunks () {
    for (const packet of chunksAround(this.place, VIEW_DISTANCE)) {
      if (!this.chunks.has(packet)) this.client.writeRaw(packet)
      this.chunks.add(packet)
    }
  }

  teleport () {
    const [x, y, z] = this.place
    this.isAway = true
    this.client.write('position', { x, y, z, yaw: 0, pitch: 0, flags: 0, teleportId: ++this.teleports })
  }

  move ({ x, y, z, onGround }) {
    const to = [x, y, z]
    // Before 1.9 a move to the very place confirms a teleport.
    if (registry.version['<']('1.9')) this.isAway &&= to.some((part, axis) => part !== this.place[axis])
    if (this.isAway) return
    score.moves++
    const { isSetBack, isFloating, isBurning, isWet } = judge(land, this.place, to)
    if (isSetBack) {
      score.setBacks++
      return this.teleport()
    }
    this.fallen = isWet ? 0 : this.fallen + Math.max(this.place[1] - y, 0)
    if (onGround) {
      score.hardFalls += this.fallen > SAFE_FALL + 1e-3
      score.climbs += y > this.stoodAt
      Object.assign(this, { fallen: 0, stoodAt: y })
    }
    score.burns += isBurning
    score.swims += isWet
    if (++this.moves <= MOVES_A_MINUTE && (onGround || isWet)) this.columns.add(`${Math.floor(x)},${Math.floor(z)}`)
    Object.assign(this, { place: to, isFloating })
    this.sendChunks()
  }

  tick () {
    this.floatingTicks = this.isFloating ? this.floatingTicks + 1 : 0
    if (this.floatingTicks !== MOST_FLOATING_TICKS + 1) return
    score.kicks++
    this.client.end('Flying is not enabled on this server')
  }
}

// Chunks and parsers are slow to make, so they are made before anyone waits for them.
chunksAround([8, 0, -8], 3)
for (const state of ['handshaking', 'status', 'login', 'play']) createDeserializer({ state, isServer: true, version })
// Of the registries, which take long to write, bots need only this one.
const registryCodec = { types: registry.loginPacket?.dimensionCodec?.['minecraft:dimension_type'] }
listen({ version, registryCodec, validateChannelProtocol: false, 'online-mode': false, maxPlayers: 99 }).then(server => {
  server.on('playerJoin', client => players.push(new Player(client)))
  print({ port: server.port })
})
setInterval(() => players.forEach(player => player.tick()), 50)
setInterval(() => {
  const columns = players.map(player => player.columns.size).sort((a, b) => a - b)
  print({ ...score, joins: players.length, medianColumns: columns[(columns.length - 1) >> 1] ?? 0 })
}, 1000)

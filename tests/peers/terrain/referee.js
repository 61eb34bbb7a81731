// A server of the given release that holds every move to the game's rules. It prints its port, and
// then its score as one JSON line a second.
'use strict'

const { createServer } = require('minecraft-protocol')
const nbt = require('prismarine-nbt')
const { Land } = require('./land')
const { judge } = require('./rules')

const VIEW_DISTANCE = 2
const MOST_FLOATING_TICKS = 80
const SAFE_FALL = 3

const version = process.argv[2]
const registry = require('prismarine-registry')(version)
const land = new Land(registry)
const players = []
const score = { moves: 0, setBacks: 0, kicks: 0, burns: 0, hardFalls: 0, climbs: 0, swims: 0, left: 0 }

class Player {
  constructor (client) {
    const [x, z] = [8, -2 - 3 * players.length]
    Object.assign(this, { client, place: [x + 0.5, land.surface(x, z), z + 0.5], floatingTicks: 0, fallen: 0, teleports: 0 })
    this.chunks = new Set()
    this.columns = new Set()
    const classic = { gameMode: 0, dimension: 0, difficulty: 0, maxPlayers: 99, levelType: 'default', reducedDebugInfo: false }
    client.write('login', { ...classic, ...registry.loginPacket, entityId: players.length })
    this.sendChunks()
    this.teleport()
    client.on('teleport_confirm', ({ teleportId }) => { this.isAway &&= teleportId !== this.teleports })
    for (const name of ['position', 'position_look']) client.on(name, packet => this.move(packet))
    client.on('end', () => {
      this.isFloating = false
      score.left++
    })
  }

  sendChunks () {
    const side = 2 * VIEW_DISTANCE + 1
    for (let index = 0; index < side * side; index++) {
      const x = (Math.floor(this.place[0]) >> 4) + index % side - VIEW_DISTANCE
      const z = (Math.floor(this.place[2]) >> 4) + Math.floor(index / side) - VIEW_DISTANCE
      const chunk = land.chunk(x, z)
      if (this.chunks.has(chunk)) continue
      this.chunks.add(chunk)
      const light = registry.version['>=']('1.18') ? chunk.dumpLight() : {}
      const parts = { groundUp: true, bitMap: chunk.getMask(), heightmaps: nbt.comp({}), biomes: chunk.dumpBiomes(), blockEntities: [] }
      this.client.write('map_chunk', { x, z, chunkData: chunk.dump(), ...parts, ...light })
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
    if (onGround || isWet) this.columns.add(`${Math.floor(x)},${Math.floor(z)}`)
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

const server = createServer({ host: '127.0.0.1', port: 0, version, 'online-mode': false, maxPlayers: 99 })
server.on('playerJoin', client => players.push(new Player(client)))
server.on('listening', () => console.log(JSON.stringify({ port: server.socketServer.address().port })))
setInterval(() => players.forEach(player => player.tick()), 50)
setInterval(() => {
  const columns = players.map(player => player.columns.size).sort((a, b) => a - b)
  console.log(JSON.stringify({ ...score, joins: players.length, medianColumns: columns[(columns.length - 1) >> 1] ?? 0 }))
}, 1000)
process.stdin.on('end', () => process.exit(0)).resume()

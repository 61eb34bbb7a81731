// Writes a seeded random world as the packets of one release, by prismarine-chunk and
// node-minecraft-protocol, and says what each block then is. One JSON line a release.
'use strict'

const minecraftData = require('minecraft-data')
const { createSerializer } = require('minecraft-protocol')
const prismarineBlock = require('prismarine-block')
const prismarineChunk = require('prismarine-chunk')
const nbt = require('prismarine-nbt')
const prismarineRegistry = require('prismarine-registry')
const { Vec3 } = require('vec3')

const [CHUNK_X, CHUNK_Z] = [-3, 5]
// The number of kinds in each section. They give every width of palette, and none.
const KINDS = [1, 2, 0, 20, 40, 100, 200, 3000]

function generator (seed) {
  return limit => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0
    return Math.floor(seed / 2 ** 32 * limit)
  }
}

// h: harmful, or taller than a block; s: solid; w: water, or a plant in it; f: free.
function letterOf (block) {
  const harms = /(lava|fire|^cactus|magma|magma_block|^powder_snow|berry_bush|^wither_rose)$/.test(block.name)
  if (harms || block.shapes.some(box => box[4] >= 1.5)) return 'h'
  if (block.shapes.length > 0) return 's'
  const isWet = /water$|^kelp|seagrass$|bubble_column/.test(block.name) || block.getProperties().waterlogged === true
  return isWet ? 'w' : 'f'
}

function describe (version) {
  const data = minecraftData(version)
  const registry = prismarineRegistry(version)
  const Block = prismarineBlock(registry)
  const Chunk = prismarineChunk(registry)
  const from = release => data.version['>='](release)
  const random = generator(data.version.version)
  // Before 1.13, prismarine-block knows the shapes of a block's listed variations only.
  const offsets = block => from('1.13') ? Array(block.maxStateId - block.minStateId + 1).keys() : block.variations?.map(each => each.metadata) ?? [0]
  const states = data.blocksArray.flatMap(block => Array.from(offsets(block), offset => block.minStateId + offset))
  const anyState = () => states[random(states.length)]
  const [stone, water, lava] = ['stone', 'water', 'lava'].map(name => data.blocksByName[name].minStateId)

  const packets = []
  function send (name, params, state = 'play') {
    const bytes = createSerializer({ state, isServer: true, version }).createPacketBuffer({ name, params })
    packets.push({ state, bytes: bytes.toString('base64') })
  }

  // Where a release allows it the world has an unusual floor, which only its registry tells.
  const [minY, height] = from('1.17') ? [-32, 160] : [0, 256]
  function reshape (tree) {
    if (tree?.min_y && tree.height) [tree.min_y.value, tree.height.value] = [minY, height]
    else if (tree && typeof tree === 'object') Object.values(tree).forEach(reshape)
    return tree
  }
  const login = reshape(structuredClone(data.loginPacket ?? {}))
  if (from('1.20.5')) Object.values(login.dimensionCodec).forEach(each => send('registry_data', each, 'configuration'))
  else if (from('1.20.2')) send('registry_data', { codec: login.dimensionCodec }, 'configuration')
  const classic = { entityId: 1, gameMode: 0, gamemode: 0, previousGamemode: 0, dimension: 0, difficulty: 0, hashedSeed: [0, 0], maxPlayers: 9, levelType: 'default', viewDistance: 2, portalCooldown: 0 }
  send('login', { ...classic, ...login })

  const chunk = new Chunk({ minY, worldHeight: height })
  const place = index => new Vec3(index & 15, minY + (index >> 8), index >> 4 & 15)
  function fill (column, section, kinds) {
    const palette = [stone, 0, water, lava, ...Array.from({ length: kinds }, anyState)].slice(0, kinds)
    for (let index = 0; index < 4096 && kinds > 0; index++) {
      const state = palette[random(kinds)]
      for (const each of new Set([chunk, column])) each.setBlockStateId(place(section * 4096 + index), state)
    }
  }
  KINDS.forEach((kinds, section) => fill(chunk, section, kinds))
  if (from('1.18')) {
    for (let index = 0; index < 4 * 4096; index++) chunk.setBiome(place(index), random(1 + 2 * (index >> 12)))
  }

  const heights = Array.from({ length: 37 }, () => [1, 2])
  function sendChunk (column, groundUp, bitMap, chunkData) {
    const heightmaps = from('1.21.5') ? [{ type: 4, data: heights }] : nbt.comp({ MOTION_BLOCKING: nbt.longArray(heights) })
    const light = from('1.18') ? column.dumpLight() : {}
    send('map_chunk', { x: CHUNK_X, z: CHUNK_Z, groundUp, bitMap, heightmaps, biomes: column.dumpBiomes(), chunkData, blockEntities: [], ...light })
  }
  if (!from('1.9')) {
    const other = new Chunk()
    const meta = [{ x: 7, z: 7, bitMap: 0xffff }, { x: CHUNK_X, z: CHUNK_Z, bitMap: 0xffff }]
    send('map_chunk_bulk', { skyLightSent: true, meta, data: Buffer.concat([other.dump(), chunk.dump()]) })
    sendChunk(other, true, 0, Buffer.alloc(0))
  } else sendChunk(chunk, true, chunk.getMask(), chunk.dump())

  if (!from('1.17')) {
    const part = new Chunk()
    fill(part, 1, 9)
    fill(part, 9, 9)
    const mask = 1 << 1 | 1 << 9
    sendChunk(part, false, mask, part.dump(mask))
  }

  for (let count = 0; count < 20; count++) {
    const [at, type] = [place(random(height * 256)), [stone, 0, water][count % 3]]
    chunk.setBlockStateId(at, type)
    send('block_change', { location: { x: CHUNK_X * 16 + at.x, y: at.y, z: CHUNK_Z * 16 + at.z }, type })
  }
  const records = Array.from({ length: 100 }, () => {
    const [at, blockId] = [place(random(4096)), anyState()]
    chunk.setBlockStateId(at, blockId)
    return from('1.16.2') ? blockId << 12 | at.x << 8 | at.z << 4 | at.y & 15 : { horizontalPos: at.x << 4 | at.z, y: at.y, blockId }
  })
  // minecraft-data has this y as unsigned in 1.17, where the game's is signed.
  const y = from('1.18') ? minY >> 4 : minY >> 4 & 0xfffff
  send('multi_block_change', { chunkX: CHUNK_X, chunkZ: CHUNK_Z, chunkCoordinates: { x: CHUNK_X, y, z: CHUNK_Z }, records })

  const letters = new Map()
  const blocks = Array.from({ length: height * 256 }, (_, index) => {
    const state = chunk.getBlockStateId(place(index))
    if (!letters.has(state)) letters.set(state, letterOf(Block.fromStateId(state, 0)))
    return letters.get(state)
  })
  const told = packets.length
  const same = { ...classic, ...login, dimension: login.worldType ?? login.dimension ?? 0, copyMetadata: 0 }
  send('respawn', same)
  send('respawn', { ...same, worldName: 'other', dimension: from('1.16') ? same.dimension : -1, worldState: { ...login.worldState, name: 'other' } })
  const respawns = packets.splice(told)
  return { version, x: CHUNK_X, z: CHUNK_Z, floor: minY, packets, respawns, blocks: blocks.join('') }
}

for (const version of process.argv.slice(2)) console.log(JSON.stringify(describe(version)))

// The referee's world: flying-squid's generated hills and lakes, held in prismarine-chunk, with
// things added that a walker must cope with.
'use strict'

const { generations } = require('flying-squid')
const prismarineBlock = require('prismarine-block')
const { Vec3 } = require('vec3')

// This seed and height give slopes, cliffs and a lake within reach of the origin.
const SHAPE = { seed: 7, worldHeight: 200, waterline: 56 }

class Land {
  constructor (registry) {
    this.registry = registry
    this.Block = prismarineBlock(registry)
    this.generate = generations.diamond_square({ ...SHAPE, registry })
    this.chunks = new Map()
    this.blocks = new Map()
  }

  chunk (x, z) {
    const key = `${x},${z}`
    if (!this.chunks.has(key)) {
      this.chunks.set(key, this.generate(x, z))
      this.furnish(x, z)
    }
    return this.chunks.get(key)
  }

  block (x, y, z) {
    const state = this.chunk(x >> 4, z >> 4).getBlockStateId(new Vec3(x & 15, y, z & 15))
    if (!this.blocks.has(state)) this.blocks.set(state, this.Block.fromStateId(state, 0))
    return this.blocks.get(state)
  }

  // The first layer above all that can be collided with.
  surface (x, z) {
    let y = 255
    while (this.block(x, y - 1, z).shapes.length === 0) y--
    return y
  }

  furnish (chunkX, chunkZ) {
    const chunk = this.chunk(chunkX, chunkZ)
    const state = (...names) => names.map(name => this.registry.blocksByName[name]).find(Boolean).defaultState
    const put = (x, z, [wide, deep], [low, high], block) => {
      const base = this.surface(chunkX * 16 + x, chunkZ * 16 + z)
      for (let index = 0; index < wide * deep; index++) {
        const [east, south] = [index % wide - (wide >> 1), Math.floor(index / wide) - (deep >> 1)]
        for (let y = base + low; y <= base + high; y++) chunk.setBlockStateId(new Vec3(x + east, y, z + south), block)
      }
    }
    const turn = (chunkX + 2 * chunkZ) & 3
    put(3, 3, [5, 5], [2, 2], state('oak_leaves', 'leaves'))
    put(3, 3, [1, 1], [-3, 0], state('oak_log', 'log'))
    put(11, 12, [3, 2], [0, 0], state(turn & 1 ? 'stone_slab' : 'oak_stairs'))
    if (turn === 0) put(11, 4, [3, 3], [-1, -1], state('lava'))
    if (turn === 1) put(11, 4, [5, 1], [0, 0], state('oak_fence', 'fence'))
    if (turn === 2) put(11, 4, [2, 2], [-6, 1], state('air'))
    if (turn === 3) put(11, 4, [1, 5], [-1, 1], state('stone'))
  }
}

module.exports = { Land }

// Two clients of node-minecraft-protocol visit the practice server on the given port, use all that
// it offers, and print what they saw as one JSON line. A packet that does not parse exactly throws.
'use strict'

const { once } = require('node:events')
const { createClient, ping } = require('minecraft-protocol')
const { FullPacketParser } = require('protodef')
const { Vec3 } = require('vec3')

const target = { host: '127.0.0.1', port: Number(process.argv[2]), version: '1.21.1' }
const Chunk = require('prismarine-chunk')(target.version)

const parse = FullPacketParser.prototype.parsePacketBuffer
FullPacketParser.prototype.parsePacketBuffer = function (buffer) {
  try {
    const packet = parse.call(this, buffer)
    if (packet.metadata.size === buffer.length && typeof packet.data.name === 'string') return packet
  } catch {}
  console.error('malformed packet', buffer.subarray(0, 64))
  process.exit(1)
}

const next = async (client, name) => (await once(client, name))[0]

async function join (username) {
  const client = createClient({ ...target, username, auth: 'offline' })
  client.chunks = new Map()
  client.on('map_chunk', packet => client.chunks.set(`${packet.x},${packet.z}`, packet.chunkData))
  client.on('chunk_batch_finished', () => client.write('chunk_batch_received', { chunksPerTick: 9 }))
  client.on('position', packet => {
    client.place = new Vec3(packet.x, packet.y, packet.z)
    client.write('teleport_confirm', packet)
  })
  await next(client, 'position')
  client.write('settings', { locale: 'en_us', viewDistance: 3, chatFlags: 0, chatColors: true, skinParts: 0, mainHand: 1 })
  await next(client, 'update_time')
  return client
}

function blockAt (client, place) {
  const chunk = new Chunk({ minY: -64, worldHeight: 384 })
  const { x, y, z } = place.floored()
  chunk.load(client.chunks.get(`${x >> 4},${z >> 4}`))
  return chunk.getBlock(new Vec3(x & 15, y, z & 15)).name
}

function ask (client, name, params, hearer, answer) {
  client.write(name, params)
  return next(hearer, answer)
}

async function main () {
  const seen = {}
  const alice = await join('alice')
  const spawned = next(alice, 'spawn_entity')
  const bob = await join('bob')
  seen.spawnedBob = (await spawned).objectUUID === bob.uuid
  seen.encrypted = Boolean(alice.cipher)
  seen.status = (await ping(target)).players
  seen.ground = [-1, 0].map(up => blockAt(bob, bob.place.offset(0, up, 0)))
  seen.ping = Number((await ask(bob, 'ping_request', { id: 77n }, bob, 'ping_response')).id[1])
  seen.statistics = (await ask(bob, 'client_command', { actionId: 1 }, bob, 'statistics')).entries
  seen.completion = (await ask(bob, 'tab_complete', { transactionId: 5, text: '/' }, bob, 'tab_complete')).transactionId
  const said = { message: 'hé 😀', timestamp: 0n, salt: 0n, offset: 0, acknowledged: Buffer.alloc(3) }
  seen.chat = (await ask(bob, 'chat_message', said, alice, 'system_chat')).content.value.slice(0, 8)
  const move = (east, up, onGround) => ({ ...bob.place.offset(east, up, 0), onGround })
  seen.step = (await ask(bob, 'position', move(0.125, 0, false), alice, 'entity_move_look')).dX
  seen.jump = (await ask(bob, 'position', move(0, 0, true), alice, 'entity_teleport')).x - bob.place.x
  seen.setBack = (await ask(bob, 'position', move(0, -1, true), bob, 'position')).teleportId
  const gone = next(alice, 'entity_destroy')
  seen.kick = (await ask(bob, 'position', move(0, 9, false), bob, 'kick_disconnect')).reason.value
  seen.gone = (await gone).entityIds.length
  console.log(JSON.stringify(seen))
  process.exit(0)
}

setTimeout(() => { throw new Error('the visit took too long') }, 60000)
main()

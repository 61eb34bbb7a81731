// The least that turns the library's codec into a game: a world, and answers to probes.
'use strict'

const minecraftData = require('minecraft-data')
const nbt = require('prismarine-nbt')

const ENTITY = 7
const OLD_LOGIN = {
  gameMode: 0,
  dimension: 0,
  difficulty: 0,
  maxPlayers: 20,
  levelType: 'default',
  hashedSeed: [0, 0],
  viewDistance: 2
}

function has (client, state, name) {
  return `packet_${name}` in minecraftData(client.version).protocol[state].toClient.types
}

function text (client, words) {
  const isNbt = client.supportFeature('chatPacketsUseNbtComponents')
  return isNbt ? nbt.comp({ text: nbt.string(words) }) : JSON.stringify({ text: words })
}

function tell (client, words) {
  const content = text(client, words)
  if (has(client, 'play', 'system_chat')) client.write('system_chat', { content, type: 1 })
  else client.write('chat', { message: content, position: 1, sender: client.uuid })
}

function teleport (client, teleportId, x) {
  const flags = client.protocolVersion >= 766 ? {} : 0
  client.write('position', { x, y: 64, z: 0.5, dx: 0, dy: 0, dz: 0, yaw: 0, pitch: 0, flags, teleportId })
}

function spawn (client) {
  const login = minecraftData(client.version).loginPacket ?? OLD_LOGIN
  client.write('login', { ...login, entityId: ENTITY })
  teleport(client, 1, 0.5)
}

// As on a real server, what is still unanswered when play ends stays so.
function answerProbes (client, delayMs = 0) {
  const later = (name, fields) => {
    const stay = client.stay
    const write = () => client.stay === stay && client.state === 'play' && client.write(name, fields)
    setTimeout(write, delayMs)
  }
  client.on('ping_request', ({ id }) => later('ping_response', { id }))
  client.on('client_command', ({ actionId, payload }) => {
    if ((actionId ?? payload) === 'request_stats') later('statistics', { entries: [] })
  })
}

function offerPack (client, state) {
  const name = has(client, state, 'resource_pack_send') ? 'resource_pack_send' : 'add_resource_pack'
  client.write(name, { uuid: client.uuid, url: 'http://127.0.0.1:1/pack.zip', hash: 'abc', forced: true })
}

// Everything that a client sends, as `{ name, state, ...fields }` in order.
function record (client) {
  const packets = []
  client.on('packet', (fields, { name, state }) => packets.push({ ...fields, name, state }))
  return name => packets.filter(packet => name.test(packet.name))
}

module.exports = { ENTITY, answerProbes, has, offerPack, record, spawn, teleport, tell, text }

// node-minecraft-protocol's server on loopback, made strict and kept from calling Mojang.
'use strict'

const { constants, generateKeyPairSync, privateDecrypt } = require('crypto')
const { once } = require('events')
const minecraft = require('minecraft-protocol')
const { nameToMcOfflineUUID } = require('minecraft-protocol/src/datatypes/uuid')
const NodeRSA = require('node-rsa')
const { FullPacketParser } = require('protodef')
const yggdrasil = require('yggdrasil')

const print = line => console.log(JSON.stringify(line))

// By itself the library lets a short, long or unknown packet pass without an error.
const parse = FullPacketParser.prototype.parsePacketBuffer
FullPacketParser.prototype.parsePacketBuffer = function (buffer) {
  const flaw = what => print({ flaw: `${what}: ${buffer.toString('hex')}` })
  let packet
  try {
    packet = parse.call(this, buffer)
  } catch (error) {
    flaw(`unreadable (${error.message})`)
    throw error
  }
  if (typeof packet.data.name !== 'string') flaw('unknown')
  else if (packet.metadata.size !== buffer.length) flaw(`long ${packet.data.name}`)
  return packet
}

// Logins are checked with the session server at `host`, or else all are accepted.
const realSessions = yggdrasil.server
function checkLoginsWith (host) {
  const hasJoined = (name, _serverId, _secret, _key, done) =>
    done(null, { id: nameToMcOfflineUUID(name).replaceAll('-', ''), name })
  yggdrasil.server = () => host ? realSessions({ host }) : { hasJoined }
}
checkLoginsWith(undefined)

// The library does RSA in JavaScript, which takes seconds of each login on a busy machine.
const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 1024 })
const key = new NodeRSA(privateKey.export({ type: 'pkcs1', format: 'pem' }))
NodeRSA.prototype.decrypt = sealed => {
  const padded = privateDecrypt({ key: privateKey, padding: constants.RSA_NO_PADDING }, sealed)
  if (padded.readUInt16BE() !== 2) throw new Error('not PKCS #1 v1.5')
  return padded.subarray(padded.indexOf(0, 10) + 1)
}

// The library would compile each state's codec in the middle of the first login.
function compile (server) {
  const { version } = server
  for (const state of Object.values(minecraft.states)) {
    if (state === 'configuration' && server.mcversion.version < 764) continue
    minecraft.createSerializer({ isServer: true, version, state })
    minecraft.createDeserializer({ isServer: true, version, state })
  }
}

async function listen (options) {
  const defaults = { host: '127.0.0.1', port: 0, 'online-mode': true, keepAlive: false, hideErrors: true }
  // Checking its own schema anew for each player would take most of a second.
  const server = minecraft.createServer({ ...defaults, validateChannelProtocol: false, ...options })
  server.serverKey = key
  server.on('connection', client => client.on('error', error => {
    if (!['ECONNRESET', 'EPIPE'].includes(error.code)) print({ flaw: error.message })
  }))
  await once(server, 'listening')
  compile(server)
  server.port = server.socketServer.address().port
  return server
}

process.stdin.on('end', () => process.exit()).resume()

module.exports = { checkLoginsWith, listen, print }

// node-minecraft-protocol's server on loopback, made strict and kept from calling Mojang.
'use strict'

const { generateKeyPairSync } = require('crypto')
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

// The library would make its key in JavaScript, in the middle of the first login.
const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 1024 })
const key = new NodeRSA(privateKey.export({ type: 'pkcs1', format: 'pem' }))

async function listen (options) {
  const defaults = { host: '127.0.0.1', port: 0, 'online-mode': true, keepAlive: false, hideErrors: true }
  const server = minecraft.createServer({ ...defaults, ...options })
  server.serverKey = key
  server.on('connection', client => client.on('error', error => {
    if (!['ECONNRESET', 'EPIPE'].includes(error.code)) print({ flaw: error.message })
  }))
  await once(server, 'listening')
  server.port = server.socketServer.address().port
  return server
}

process.stdin.on('end', () => process.exit()).resume()

module.exports = { checkLoginsWith, listen, print }

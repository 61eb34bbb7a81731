// A server for each release named, on a port of its own. With no names, it lists the releases.
// It echoes chat, kicks a bot that asks for it, and prints what it saw of each bot that leaves.
'use strict'

const minecraftData = require('minecraft-data')
const { supportedVersions } = require('minecraft-protocol')
const game = require('./game')
const plugins = require('./plugins')
const { listen, print } = require('./strict')
const unreleased = require('./unreleased')

const KEEP_ALIVE_ID = 123456

function serve (client, named) {
  const began = Date.now()
  if (client.protocolVersion >= unreleased.PROTOCOLS['26.3']) {
    unreleased.enforceOnePositionPerTick(client, flaw => print({ flaw }))
  }
  game.spawn(client)
  game.answerProbes(client)
  plugins.serve(client)
  game.offerPack(client, 'play')
  client.write('keep_alive', { keepAliveId: client.protocolVersion < 340 ? KEEP_ALIVE_ID : BigInt(KEEP_ALIVE_ID) })
  if (game.has(client, 'play', 'ping')) client.write('ping', { id: 5 })
  else client.write('transaction', { windowId: 0, action: 5, accepted: false })
  if (game.has(client, 'play', 'chunk_batch_finished')) client.write('chunk_batch_finished', { batchSize: 0 })
  let age = 0n
  const clock = setInterval(() => client.write('update_time', { age: age += 2n, time: 0n, clockUpdates: [] }), 100)
  const said = []
  client.on('packet', ({ message, command }, { name }) => {
    if (!name.startsWith('chat')) return
    const line = message ?? `/${command}`
    said.push(line)
    if (line === '/tp') game.teleport(client, 2, 1000.5)
    else if (line === '/kick') client.end('§cGoodbye, é')
    else game.tell(client, `echo ${line}`)
  })
  client.on('end', () => {
    clearInterval(clock)
    const moves = named(/^(position|position_look|look|flying)$/)
    print({
      left: client.username,
      protocol: client.protocolVersion,
      encrypted: Boolean(client.cipher),
      threshold: client.compressionThreshold,
      seconds: (Date.now() - began) / 1000,
      moves: moves.length,
      lastX: moves.findLast(move => 'x' in move)?.x,
      confirmed: named(/^teleport_confirm$/).map(packet => packet.teleportId),
      keptAlive: named(/^keep_alive$/).map(packet => Number(BigInt(packet.keepAliveId))),
      viewDistance: named(/^settings$/)[0]?.viewDistance,
      dug: named(/^block_dig$/)[0]?.location,
      digSteps: named(/^block_dig$/).map(packet => packet.status),
      names: [...new Set(named(/./).map(packet => packet.name))],
      dialog: client.dialog,
      said
    })
  })
}

// Those that the library supports, and one for each protocol that only its data describes.
function releases () {
  const number = name => minecraftData(name).version.version
  const names = supportedVersions.filter(name => name !== '1.7')
  for (const name of minecraftData.supportedVersions.pc.filter(name => /^[\d.]+$/.test(name))) {
    if (number(name) >= 47 && !names.some(known => number(known) === number(name))) names.push(name)
  }
  return names
}

async function main (wanted) {
  if (!wanted.length) return print({ port: 0, releases: releases() })
  const ports = {}
  for (const version of wanted) {
    const described = unreleased.describe(version)
    plugins.mendCustomClick(described)
    const server = await listen({ version: described })
    server.mcversion = { ...server.mcversion, version: unreleased.PROTOCOLS[version] ?? server.mcversion.version }
    server.on('connection', client => {
      client.named = game.record(client)
      plugins.askInDialogs(client, answer => { client.dialog = answer })
    })
    server.on('playerJoin', client => serve(client, client.named))
    ports[version] = server.port
  }
  print({ port: 0, ports })
}

main(process.argv.slice(2))

// flying-squid, a whole game server, on loopback and with no files: `squid.js VERSION`.
// Twice a second it prints how far each player has come, by its own account.
'use strict'

const { createMCServer } = require('flying-squid')
const defaults = require('flying-squid/config/default-settings.json')

const print = line => process.stdout.write(`\n${JSON.stringify(line)}\n`)

const server = createMCServer({
  ...defaults,
  version: process.argv[2],
  host: '127.0.0.1',
  port: 0,
  'online-mode': false,
  'max-players': 100,
  'view-distance': 2,
  logging: false,
  validateChannelProtocol: false,
  worldFolder: undefined,
  kickTimeout: 60000,
  generation: { name: 'superflat', options: {} }
})

const travelled = {}
server.on('newPlayer', player => player.on('move', ({ position }) => {
  travelled[player.username] = (travelled[player.username] ?? 0) + position.distanceTo(player.position)
}))
server.on('ready', () => {
  print({ port: server.listeningPort })
  setInterval(() => print({ travelled }), 500)
})
process.stdin.on('end', () => process.exit()).resume()

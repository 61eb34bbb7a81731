// A room on the `ws` library, in JSON or MessagePack, with or without TLS. It pings, and sends long
// messages in fragments. Usage: node socket_game.js json|msgpack [CERTIFICATE KEY]
'use strict'

const fs = require('node:fs')
const http = require('node:http')
const https = require('node:https')
const msgpack = require('@msgpack/msgpack')
const { WebSocketServer } = require('ws')

const SKILL_MS = 30
const [format, certificate, key] = process.argv.slice(2)
const isJson = format === 'json'
const encode = message => (isJson ? Buffer.from(JSON.stringify(message)) : msgpack.encode(message))
const decode = bytes => (isJson ? JSON.parse(bytes) : msgpack.decode(bytes))
const send = (socket, message) => socket.send(encode(message), { binary: !isJson })
const seen = { logins: 0, moves: 0, pongs: 0, goodbyes: 0, flaws: 0 }
const players = new Map()

const server = certificate
  ? https.createServer({ cert: fs.readFileSync(certificate), key: fs.readFileSync(key) })
  : http.createServer()

function welcome (socket, id) {
  const player = `p${++seen.logins}`
  players.set(socket, { id: player, x: 0, z: 0 })
  const bytes = encode({ t: 'welcome', id, d: { map: 'm'.repeat(70000), player } })
  socket.send(bytes.subarray(0, 66000), { binary: !isJson, fin: false })
  socket.ping('still there?')
  socket.send(bytes.subarray(66000), { binary: !isJson })
}

new WebSocketServer({ server, path: '/play' }).on('connection', (socket, request) => {
  const isExpected = /^\/play\?name=bot\d+$/.test(request.url) && socket.protocol === 'game'
  seen.flaws += !isExpected
  socket.on('error', () => seen.flaws++)
  socket.on('pong', data => { seen.pongs += String(data) === 'still there?' })
  socket.on('close', code => {
    seen.goodbyes += code === 1000
    players.delete(socket)
  })
  socket.on('message', (bytes, isBinary) => {
    const { t, id, d } = decode(bytes)
    seen.flaws += isBinary === isJson
    if (t === 'hello' && d.padding.length === 200) welcome(socket, id)
    else if (t === 'skill') setTimeout(send, SKILL_MS, socket, { t: 'skill_done', id, d: { done: true } })
    else if (t === 'move') {
      seen.moves++
      Object.assign(players.get(socket), d)
    }
  })
})

setInterval(() => {
  for (const socket of players.keys()) send(socket, { t: 'state', d: { players: [...players.values()] } })
}, 50)
process.on('SIGTERM', () => setTimeout(() => {
  console.log(JSON.stringify(seen))
  process.exit()
}, 200))
server.listen(0, '127.0.0.1', () => console.log(JSON.stringify({ port: server.address().port })))

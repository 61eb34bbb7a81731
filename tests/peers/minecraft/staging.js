// One staging set-up on the library's server: `staging.js SET_UP [VERSION] [ARGUMENT]`.
// It prints what it checked, and turns a bot away as the real server would.
'use strict'

const { createHmac } = require('crypto')
const { once } = require('events')
const net = require('net')
const { nameToMcOfflineUUID } = require('minecraft-protocol/src/datatypes/uuid')
const game = require('./game')
const { checkLoginsWith, listen, print } = require('./strict')

const [setUp, version = '1.21.1', argument] = process.argv.slice(2)
const offlineId = client => nameToMcOfflineUUID(client.username).replaceAll('-', '')

async function start (options = {}, delayMs = 0) {
  const server = await listen({ version, ...options })
  server.on('playerJoin', client => {
    game.answerProbes(client, delayMs)
    game.spawn(client)
  })
  return server
}

// Holds back the library's own login until `check` has passed.
function beforeLogin (server, check) {
  server.on('connection', client => {
    const [proceed] = client.listeners('login_start')
    client.removeAllListeners('login_start').once('login_start', async packet => {
      client.username = packet.username
      const refusal = await check(client)
      if (refusal) client.end(refusal)
      else proceed(packet)
    })
  })
}

// Velocity's PlayerDataForwarding: an HMAC, then version, address, UUID, name and properties.
async function checkVelocity (client) {
  client.write('login_plugin_request', { messageId: 9, channel: 'velocity:player_info', data: Buffer.of(4) })
  const [{ messageId, data }] = await once(client, 'login_plugin_response')
  if (messageId !== 9 || !data) return 'This server requires you to connect with Velocity.'
  const signed = data.subarray(32)
  const signature = createHmac('sha256', argument).update(signed).digest()
  if (!signature.equals(data.subarray(0, 32))) return 'Unable to verify player details'
  let at = 0
  const take = count => signed.subarray(at, at += count)
  const string = () => take(take(1)[0]).toString()
  const [form, address, id, name, properties] = [take(1)[0], string(), take(16).toString('hex'), string(), take(1)[0]]
  const fits = form === 1 && id === offlineId(client) && name === client.username && properties === 0
  if (!fits || at !== signed.length || !net.isIP(address)) return 'Malformed forwarding data'
  print({ forwarded: address, host: client.serverHost })
}

// The same class's legacy form: host, address, undashed UUID and properties, joined by NUL.
function checkBungeeCord (client) {
  const [host, address, id, properties = '[]'] = client.serverHost.split('\0')
  if (!net.isIP(address ?? '') || id !== offlineId(client)) {
    return 'If you wish to use IP forwarding, please enable it in your BungeeCord config as well!'
  }
  const token = JSON.parse(properties).find(property => property.name === 'bungeeguard-token')
  if (token?.value !== argument) return 'Unable to authenticate.'
  print({ forwarded: address, host })
}

async function backend (check) {
  const server = await start({ 'online-mode': false })
  beforeLogin(server, check)
  return server
}

const SET_UPS = {
  plain: () => start(),
  velocity: () => backend(checkVelocity),
  bungeecord: () => backend(checkBungeeCord),
  echo: () => start({ version: false }),

  online () {
    checkLoginsWith(argument)
    return start()
  },

  // The login goes on only once the pack is loaded and the code of conduct is accepted.
  async pack () {
    const server = await start()
    server.on('login', client => {
      const [proceed] = client.listeners('login_acknowledged')
      client.removeAllListeners('login_acknowledged').once('login_acknowledged', async () => {
        client.state = 'configuration'
        const named = game.record(client)
        game.offerPack(client, 'configuration')
        client.write('select_known_packs', { packs: [{ namespace: 'minecraft', id: 'core', version }] })
        client.write('code_of_conduct', { contents: 'Be kind.' })
        await once(client, 'accept_code_of_conduct')
        const replies = named(/^resource_pack_receive$/).filter(reply => reply.uuid === client.uuid)
        print({ results: replies.map(reply => reply.result), known: named(/known/)[0].packs })
        proceed()
      })
    })
    return server
  },

  // Answers take 300 ms, so probes are in flight when the third request starts it.
  async reconfigure () {
    const server = await start({}, 300)
    server.on('playerJoin', async client => {
      for (let count = 0; count < 3; count++) await once(client, 'client_command')
      client.stay = 2
      client.write('start_configuration', {})
      client.once('configuration_acknowledged', () => {
        client.state = 'configuration'
        client.write('finish_configuration', {})
        client.once('finish_configuration', () => {
          client.state = 'play'
          game.spawn(client)
        })
      })
    })
    return server
  },

  async transfer () {
    const [first, second] = [await start(), await start()]
    first.on('playerJoin', client => client.once('position', () => {
      client.write('store_cookie', { key: 'test:ticket', value: Buffer.from(client.username) })
      client.write('transfer', { host: '127.0.0.1', port: second.port })
    }))
    // The library knows no handshake for a transfer.
    second.on('connection', client => client.once('set_protocol', ({ nextState }) => {
      client.intent = nextState
      client.state = 'login'
    }))
    beforeLogin(second, async client => {
      client.write('cookie_request', { cookie: 'test:ticket' })
      const [{ value }] = await once(client, 'cookie_response')
      print({ intent: client.intent, hasCookie: String(value) === client.username })
    })
    return first
  },

  // As BungeeCord does, hangs up on a fourth connection, not counting status queries that pinged.
  async throttle () {
    const server = await start()
    let counted = 0
    server.on('connection', client => {
      if (++counted > 3) client.socket.destroy()
      client.on('ping', () => counted--)
    })
    return server
  },

  // Takes a version 2 header off each connection, and hangs up on one that has none.
  async haproxy () {
    const server = await start()
    const front = net.createServer(socket => socket.on('error', () => {}).once('data', bytes => {
      if (bytes.toString('hex', 0, 16) !== '0d0a0d0a000d0a515549540a2111000c') return socket.destroy()
      print({ source: bytes.subarray(16, 20).join('.') })
      const back = net.connect(server.port, '127.0.0.1').on('error', () => socket.destroy())
      back.write(bytes.subarray(28))
      socket.pipe(back).pipe(socket)
    })).listen(0, '127.0.0.1')
    await once(front, 'listening')
    return front.address()
  }
}

SET_UPS[setUp]().then(({ port }) => print({ port }))

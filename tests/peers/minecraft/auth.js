// A server with an auth plugin: it holds a player until /register, or /login on a later visit, and
// answers /rtp with a teleport. Usage: node auth.js DELAY_MS
'use strict'

const { answerProbes, spawn, teleport, tell } = require('./game')
const { listen, print } = require('./strict')

const delayMs = Number(process.argv[2])
const passwords = new Map()

function admit (client) {
  const name = client.username
  let isIn = false
  const succeed = how => setTimeout(() => {
    isIn = true
    answerProbes(client)
    tell(client, `${how} successfully`)
    print({ how })
  }, delayMs)
  spawn(client)
  tell(client, passwords.has(name) ? 'Please /login <password>' : 'Please /register <password> <again>')
  client.on('chat_command', ({ command }) => {
    const [verb, password, again] = command.split(' ')
    if (verb === 'register' && password === again && !passwords.has(name)) {
      passwords.set(name, password)
      succeed('registered')
    } else if (verb === 'login' && password === passwords.get(name)) succeed('logged in')
    else if (verb === 'rtp' && isIn) setTimeout(teleport, 2 * delayMs, client, 2, 5000.5)
    else client.end(`wrong password ${password} for ${name}`)
  })
}

listen({ version: '1.21.1' }).then(server => {
  server.on('playerJoin', admit)
  print({ port: server.port })
})

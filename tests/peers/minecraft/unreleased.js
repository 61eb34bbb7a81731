// Teaches node-minecraft-protocol 26.2 and 26.3, which the minecraft-data package lacks, by changing
// its description of 26.1 in this process. The changes are those in minecraft-data's repository, to
// the packets that the test server exchanges with a bot.
'use strict'

const minecraftData = require('minecraft-data')

const BASE = '26.1'
const PROTOCOLS = { 26.2: 776, 26.3: 777 }

function changeIds (types, change) {
  const [{ type: [, id] }, { type: [, layouts] }] = types.packet[1]
  const names = Object.values(id.mappings)
  change({
    add (name, after) {
      names.splice(names.indexOf(after) + 1, 0, name)
      layouts.fields[name] = ['container', []]
    },
    remove: name => names.splice(names.indexOf(name), 1)
  })
  id.mappings = Object.fromEntries(names.map((name, index) => [`0x${index.toString(16)}`, name]))
}

// Returns the name under which the library now knows the release.
function describe (release) {
  const number = PROTOCOLS[release]
  if (!number) return release
  const data = minecraftData(BASE)
  const { configuration, play } = data.protocol
  play.toClient.types.packet_login[1].splice(-1, 0, { name: 'onlineMode', type: 'bool' })
  if (number >= PROTOCOLS['26.3']) {
    changeIds(configuration.toClient.types, ids => ids.add('post_effects', 'add_resource_pack'))
    changeIds(play.toClient.types, ids => {
      ids.add('add_transient_block', 'explosion')
      ids.add('post_effects', 'add_resource_pack')
      ids.add('swing_animation', 'store_cookie')
    })
    changeIds(play.toServer.types, ids => {
      ids.add('punch', 'pong')
      ids.remove('arm_animation')
    })
    const pose = { x: 'f64', y: 'f64', z: 'f64', yRot: 'f32', xRot: 'f32' }
    play.toServer.types.packet_teleport_confirm[1].push(...Object.entries(pose).map(([name, type]) => ({ name, type })))
  }
  return BASE
}

// From 26.3 the game kicks a player who sends two positions without the end of a tick between them.
function enforceOnePositionPerTick (client, flaw) {
  let positions = 0
  client.on('packet', (_, { name }) => {
    if (name === 'tick_end') positions = 0
    if (name.startsWith('position') && ++positions > 1) flaw('two positions in one tick')
  })
}

module.exports = { PROTOCOLS, describe, enforceOnePositionPerTick }

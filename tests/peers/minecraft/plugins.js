// What plugins add to a game, written with the library's codec for any release: text on the screen,
// a menu, a named mob, confirmed building and dialogs.
'use strict'

const minecraftData = require('minecraft-data')
const nbt = require('prismarine-nbt')
const { ENTITY, has, tell, text } = require('./game')

const MOB = 300
const WINDOW = 9
const STATE = 1234
// The library knows neither its later components nor its relative moves.
const V26_3 = 777

const tag = value => {
  if (typeof value === 'string') return nbt.string(value)
  if (Array.isArray(value)) return nbt.list(nbt.comp(value.map(item => tag(item).value)))
  return nbt.comp(Object.fromEntries(Object.entries(value).map(([key, item]) => [key, tag(item)])))
}

// minecraft-data has a flag before the tree. The game has its length there.
function mendCustomClick (version) {
  const layout = minecraftData(version).protocol.types.packet_common_custom_click_action
  if (layout) layout[1][1].type = 'ByteArray'
}

function item (client, name) {
  const { protocolVersion } = client
  if (!name) return { blockId: -1, itemId: -1, present: false, itemCount: 0 }
  const plain = { blockId: 1, itemId: 1, present: true, itemCount: 1, itemDamage: 0 }
  if (protocolVersion < 766) {
    return { ...plain, nbtData: tag({ display: { Name: protocolVersion < 393 ? `§a${name}` : JSON.stringify({ text: name }) } }) }
  }
  const profile = { type: 'partial', name: 'head', properties: [{ name: 'textures', value: 'abc' }], skinPatch: {} }
  const components = [
    { type: 'lore', data: [text(client, 'Not this')] },
    ...protocolVersion < V26_3 ? [{ type: 'profile', data: profile }] : [],
    { type: 'enchantments', data: { enchantments: [{ id: 1, level: 2 }] } },
    { type: 'custom_name', data: text(client, name) }
  ]
  return { ...plain, addedComponentCount: components.length, removedComponentCount: 0, components, removeComponents: [] }
}

function serveMenu (client) {
  const items = [undefined, 'Creative', undefined, 'Survival'].map(name => item(client, name))
  const fill = () => client.write('window_items', { windowId: WINDOW, stateId: STATE, items, carriedItem: items[0] })
  const inventoryType = client.protocolVersion < 477 ? 'minecraft:chest' : 0
  client.once('held_item_slot', () => {
    client.write('open_window', { windowId: WINDOW, inventoryType, windowTitle: text(client, 'Games'), slotCount: 9 })
    fill()
  })
  client.on('window_click', click => {
    const hasState = click.stateId === STATE || client.protocolVersion === 755 || click.item?.nbtData
    if (click.windowId === WINDOW && click.slot === 3 && hasState) fill()
  })
}

function nameEntry (client) {
  const { protocolVersion } = client
  if (protocolVersion < 393) return { key: 2, type: protocolVersion === 47 ? 4 : 3, value: 'Smith' }
  const type = protocolVersion < 761 ? 5 : protocolVersion === 761 ? 6 : 'optional_component'
  return { key: 2, type, value: text(client, 'Smith') }
}

function serveMob (client) {
  const { protocolVersion, uuid } = client
  const scale = protocolVersion === 47 ? 32 : 1
  // Its number is the same in the releases that borrow the library's description of an older one.
  const { bat, Bat } = minecraftData(client.version).entitiesByName
  const place = { x: 2 * scale, y: 64 * scale, z: 30 * scale, yaw: 0, pitch: 0, headPitch: 0, velocity: { x: 0, y: 0, z: 0 } }
  const spawn = has(client, 'play', 'spawn_entity_living') ? 'spawn_entity_living' : 'spawn_entity'
  const profile = { name: 'other', properties: [{ name: 'textures', value: 'abc' }] }
  const action = protocolVersion < 761 ? 'add_player' : { add_player: true, update_latency: true, update_display_name: true }
  client.write('player_info', { action, data: [0, 1].map(() => ({ uuid, ...profile, player: profile, gamemode: 0, ping: 300, latency: 300 })) })
  client.write(spawn, { entityId: MOB, entityUUID: uuid, objectUUID: uuid, type: (bat ?? Bat).id, objectData: 0, metadata: [], ...place })
  client.write('entity_metadata', { entityId: MOB, metadata: [nameEntry(client)] })
  // Only a bot that follows both kinds of move finds it within reach.
  client.write('entity_teleport', { entityId: MOB, ...place, z: protocolVersion < V26_3 ? 3 * scale : 0, dx: 0, dy: 0, dz: 0, flags: {} })
  const dZ = protocolVersion === 47 ? -96 : -3 * 4096
  if (protocolVersion < V26_3) client.write('rel_entity_move', { entityId: MOB, dX: 0, dY: 0, dZ })
  const hurt = () => has(client, 'play', 'damage_event')
    ? client.write('damage_event', { entityId: MOB, sourceTypeId: 0, sourceCauseId: ENTITY + 1, sourceDirectId: ENTITY + 1 })
    : client.write('entity_status', { entityId: MOB, entityStatus: 2 })
  client.on('attack', ({ entityId }) => entityId === MOB && hurt())
  client.on('use_entity', ({ target, mouse = 0 }) => {
    if (target === MOB && mouse === 1) hurt()
    if (target === MOB && mouse === 0) show(client, 'Well met')
  })
}

function show (client, words) {
  client.write(has(client, 'play', 'title') ? 'title' : 'set_title_subtitle', { action: 1, text: text(client, words) })
}

function serveBlocks (client) {
  const change = (location, type, sequenceId) => {
    client.write('block_change', { location, type })
    if (client.protocolVersion >= 759) client.write('acknowledge_player_digging', { sequenceId })
  }
  client.on('block_dig', ({ status, location, sequence }) => status !== 0 && change(location, 0, sequence))
  client.on('block_place', ({ location, sequence }) => change({ ...location, y: location.y + 1 }, 16, sequence))
}

// Holds a client in configuration until it has filled in a dialog.
function askInDialogs (client, answered) {
  const dialog = action => tag({
    type: 'minecraft:notice',
    title: 'Log in',
    inputs: [{ type: 'minecraft:text', key: 'word', label: 'Word' }, { type: 'minecraft:boolean', key: 'keep', label: 'Keep' }],
    action: { label: 'Go', action }
  })
  const write = client.write.bind(client)
  client.write = (name, fields) => {
    if (name !== 'finish_configuration' || client.protocolVersion < 771) return write(name, fields)
    write('show_dialog', { dialog: dialog({ type: 'minecraft:dynamic/custom', id: 'gate:go', additions: { from: 'gate' } }) })
    client.once('custom_click_action', ({ id, nbt: bytes }) => {
      const named = Buffer.concat([bytes.subarray(0, 1), Buffer.alloc(2), bytes.subarray(1)])
      answered({ id, ...nbt.simplify(nbt.parseUncompressed(named)) })
      write(name, fields)
    })
  }
}

function serve (client) {
  serveMenu(client)
  serveMob(client)
  serveBlocks(client)
  client.on('close_window', ({ windowId }) => windowId === WINDOW && tell(client, 'closed'))
}

module.exports = { askInDialogs, mendCustomClick, serve }

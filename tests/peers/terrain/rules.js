// The game's checks on a move, against the true shapes of the blocks. A box is six numbers: its
// least x, y and z, then its greatest.
'use strict'

const HALF_WIDTH = Math.fround(0.6) / 2
const HEIGHT = Math.fround(1.8)
const AXES = [0, 1, 2]

const bodyAt = ([x, y, z]) => [x - HALF_WIDTH, y, z - HALF_WIDTH, x + HALF_WIDTH, y + HEIGHT, z + HALF_WIDTH]
const grown = (box, by) => box.map((edge, index) => index < 3 ? edge - by : edge + by)
const stretched = (box, step) => box.map((edge, index) => edge + (index < 3 ? Math.min : Math.max)(step[index % 3], 0))
const overlap = (a, b, axes = AXES, slack = 0) => axes.every(axis => a[axis] + slack < b[axis + 3] && b[axis] + slack < a[axis + 3])

function * cells (land, box) {
  const [west, bottom, north, east, top, south] = box.map(Math.floor)
  for (let x = west; x <= east; x++) {
    for (let z = north; z <= south; z++) {
      for (let y = bottom; y <= top; y++) yield { place: [x, y, z], block: land.block(x, y, z) }
    }
  }
}

const touches = (land, box, test) => Array.from(cells(land, box)).some(({ block }) => test(block.name))

function obstacles (land, box) {
  // A fence reaches up from the layer below.
  const near = Array.from(cells(land, stretched(box, [0, -1, 0])))
  const boxes = near.flatMap(({ place, block }) => block.shapes.map(shape => shape.map((edge, index) => edge + place[index % 3])))
  return boxes.filter(each => overlap(each, box))
}

// How far a body gets: up or down first, then along the longer side. It is stricter than the game,
// which would also try to step up.
function replay (land, from, step) {
  const body = bodyAt(from)
  const boxes = obstacles(land, stretched(body, step))
  const made = [...step]
  for (const axis of Math.abs(step[0]) < Math.abs(step[2]) ? [1, 2, 0] : [1, 0, 2]) {
    for (const box of boxes.filter(each => overlap(each, body, AXES.filter(other => other !== axis), 1e-7))) {
      const [ahead, behind] = [box[axis] - body[axis + 3], box[axis + 3] - body[axis]]
      if (ahead > -1e-7) made[axis] = Math.min(made[axis], ahead)
      if (behind < 1e-7) made[axis] = Math.max(made[axis], behind)
    }
    body[axis] += made[axis]
    body[axis + 3] += made[axis]
  }
  return made
}

function judge (land, from, to) {
  const step = AXES.map(axis => to[axis] - from[axis])
  const body = bodyAt(to)
  const made = Math.hypot(...step) > 10 ? [0, 0, 0] : replay(land, from, step)
  return {
    isSetBack: obstacles(land, grown(body, -1e-5)).length > 0 || Math.hypot(made[0] - step[0], made[2] - step[2]) > 0.25,
    isFloating: step[1] >= -1 / 32 && !touches(land, stretched(grown(body, 1 / 16), [0, -0.55, 0]), name => name !== 'air'),
    isBurning: touches(land, grown(body, -1e-3), name => name.endsWith('lava')),
    isWet: touches(land, grown(body, -1e-3), name => name.endsWith('water'))
  }
}

module.exports = { judge }

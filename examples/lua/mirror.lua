-- Mirror on kcp2k: batches of messages, each named by a hash of its type and written field by field.

-- Each type's fields in their order, with a format of string.pack or "string". Put your game's here.
---@type table<string, string>
local TYPES = {
  ["Mirror.ReadyMessage"] = "",
  ["Mirror.NetworkPingMessage"] = "localTime:d predictedTime:d",
  ["Mirror.NetworkPongMessage"] = "localTime:d",
  ["Game.Join"] = "name:string",
  ["Game.Joined"] = "greeting:string x:f z:f",
  ["Game.Move"] = "x:f z:f",
  ["Game.Skill"] = "skill:B",
  ["Game.SkillDone"] = "skill:B",
}
local TIME_BYTES = 8

-- FNV-1a, folded to 16 bits.
---@type fun(name: string): integer
local function id_of(name)
  local hash = 0x811C9DC5
  for place = 1, #name do
    hash = (hash ~ name:byte(place)) * 0x1000193 & 0xFFFFFFFF
  end
  return (hash >> 16 ~ hash) & 0xFFFF
end

local ids, names, layouts = {}, {}, {}
for name, layout in pairs(TYPES) do
  ids[name], names[id_of(name)], layouts[name] = id_of(name), name, {}
  for field, format in layout:gmatch("(%w+):(%w+)") do
    table.insert(layouts[name], { name = field, format = format })
  end
end

---@type fun(length: integer): string
local function pack_length(length)
  if length <= 240 then
    return string.char(length)
  elseif length <= 2287 then
    return string.pack(">I2", length - 240 + (241 << 8))
  elseif length <= 67823 then
    return string.pack(">BI2", 249, length - 2288)
  end
  return string.pack("<BI3", 250, length)
end

---@type fun(bytes: string, at: integer): integer, integer
local function unpack_length(bytes, at)
  local first = bytes:byte(at)
  if first <= 240 then
    return first, at + 1
  elseif first <= 248 then
    return string.unpack(">I2", bytes, at) - (241 << 8) + 240, at + 2
  elseif first == 249 then
    return string.unpack(">I2", bytes, at + 1) + 2288, at + 3
  end
  return string.unpack("<I3", bytes, at + 1)
end

---@param bot Bot
function start(bot)
  bot.started_ms = now_ms()
end

-- Each message goes in a batch of its own.
---@type Frame
function frame(bot, name, payload)
  local seconds = (now_ms() - bot.started_ms) / 1000
  return string.pack("<d", seconds) .. pack_length(2 + #payload) .. string.pack("<I2", ids[name]) .. payload
end

---@type Unframe
function unframe(_, batch, at)
  local length, first = unpack_length(batch, at == 1 and 1 + TIME_BYTES or at)
  local id = string.unpack("<I2", batch, first)
  return first + length, names[id] or id, batch:sub(first + 2, first + length - 1)
end

---@type Encode
function encode(_, name, fields)
  local bytes = ""
  for _, field in ipairs(layouts[name]) do
    local value = fields[field.name]
    if field.format == "string" then
      bytes = bytes .. string.pack("<I2", #value + 1) .. value
    else
      bytes = bytes .. string.pack("<" .. field.format, value)
    end
  end
  return bytes
end

---@type Decode
function decode(_, name, bytes)
  local fields, at = {}, 1
  for _, field in ipairs(layouts[name] or {}) do
    if field.format == "string" then
      local length = math.max(string.unpack("<I2", bytes, at) - 1, 0)
      fields[field.name], at = bytes:sub(at + 2, at + 1 + length), at + 2 + length
    else
      fields[field.name], at = string.unpack("<" .. field.format, bytes, at)
    end
  end
  return fields
end

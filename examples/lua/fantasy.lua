-- The Fantasy framework: datagrams before KCP starts, a prefix on each one after, and its header.

local REQUEST, WAIT, CONFIRM, TAKEN, DATA, DISCONNECT = 1, 2, 3, 4, 6, 7
local RESEND_MS = 500
local HEADER = "<i4I4I4i8" -- length, opcode, request id, address

max_rpc = 0xFFFFFFFF

---@type fun(bot: Bot, kind: integer): string
local function prefix(bot, kind)
  return string.pack("<BI4", kind, bot.channel)
end

---@param bot Bot
function connect(bot)
  local answer = TAKEN
  local request
  while answer ~= CONFIRM do
    if answer == TAKEN then
      -- Not math.random: the server may still hold the channels of the last run with this seed.
      bot.channel, request = 0xC0000000 | string.unpack("<I4", crypto.random(4)), REQUEST
    elseif answer == WAIT then
      request = CONFIRM
    end
    send(prefix(bot, request))
    local datagram = receive(RESEND_MS)
    answer = datagram and datagram:byte()
  end
end

---@type fun(bot: Bot): integer
function channel_id(bot)
  return bot.channel
end

---@type Transform
function wrap(bot, segments)
  return prefix(bot, DATA) .. segments
end

---@type fun(bot: Bot, datagram: string): string?
function unwrap(_, datagram)
  if datagram:byte() == DISCONNECT then
    fail("the server disconnected the bot")
  end
  return datagram:byte() == DATA and datagram:sub(6) or nil
end

---@type fun(bot: Bot): string
function disconnect(bot)
  return prefix(bot, DISCONNECT)
end

---@type Frame
function frame(_, opcode, payload, rpc)
  return HEADER:pack(#payload > 0 and #payload or -1, opcode, rpc, 0) .. payload
end

---@type Unframe
function unframe(_, bytes, at)
  local length, opcode, rpc, _, start = HEADER:unpack(bytes, at)
  local after = start + math.max(length, 0)
  return after, opcode, bytes:sub(start, after - 1), rpc
end

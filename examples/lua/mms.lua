-- MikuMikuSpace: frames in Base64, an AES key sent under RSA, and fields with spaces between them.

local PLAIN, RSA, AES = 1, 2, 3
local GROUND = 9
-- The server drops whatever follows a frame in the same read.
local PAUSE_AFTER_KEY_MS = 100

-- The server splits key from IV at the first space, so neither may hold one.
---@type fun(): string
local function random_block()
  local block
  repeat
    block = crypto.random(16)
  until not block:find(" ", 1, true)
  return block
end

---@param bot Bot
function handshake(bot)
  send("GET", "")
  local name, public_key = receive()
  if name ~= "KEY" or receive() ~= "SIGN" then
    fail("the server sent no public key")
  end
  local key, iv = random_block(), random_block()
  send("AES", crypto.rsa_encrypt("oaep-sha1", public_key, key .. " " .. iv))
  bot.encrypt = crypto.encryptor("aes-cfb", key, iv)
  bot.decrypt = crypto.decryptor("aes-cfb", key, iv)
  sleep(PAUSE_AFTER_KEY_MS)
end

---@type Frame
function frame(bot, name, data)
  local id = name == "GET" and PLAIN or name == "AES" and RSA or AES
  return base64.encode(string.char(id) .. name .. " " .. (id == AES and bot.encrypt(data) or data)) .. "\0"
end

---@type Unframe
function unframe(bot, bytes, at)
  local zero = bytes:find("\0", at, true)
  if not zero then
    return nil
  end
  local id, name, data = base64.decode(bytes:sub(at, zero - 1)):match("^(.)(%S+) (.*)")
  if name == "HELP" then
    fail("the server lost its place in the cipher")
  elseif id:byte() == AES then
    data = bot.decrypt(data)
  end
  -- Other players' positions come as POS too.
  return zero + 1, name == "POS" and data == "OK" and "POS OK" or name, data
end

---@type Encode
function encode(_, name, fields)
  if name == "REGST" then
    return table.concat({ fields.mail, fields.password, fields.name }, " ")
  end
  local half_turn = math.rad(fields.yaw) / 2
  local position = ("%d %d %d "):format(fields.x, GROUND, fields.z)
  return position .. ("0.000 %.3f 0.000 %.3f "):format(math.sin(half_turn), math.cos(half_turn))
end

---@type Decode
function decode(_, _, data)
  return { result = data:match("%S+") }
end

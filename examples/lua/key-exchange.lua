local HELLO, SERVER_HELLO = 100, 101

---@param bot Bot
function handshake(bot)
  local secret = crypto.random(32)
  send(HELLO, crypto.x25519(secret))
  local command, server_public = receive()
  if command ~= SERVER_HELLO then
    fail("the server refused the key exchange")
  end
  local key = crypto.hash("sha256", crypto.x25519(secret, server_public))
  bot.encrypt = crypto.encryptor("chacha20", key, "from client.")
  bot.decrypt = crypto.decryptor("chacha20", key, "from server.")
end

---@type Transform
function seal(bot, bytes)
  return bot.encrypt(bytes)
end

---@type Transform
function open(bot, bytes)
  return bot.decrypt(bytes)
end

---@type fun(bot: Bot, text: string): string
function sign(_, text)
  return hex.encode(crypto.hmac("sha256", secrets.signing_key, text))
end

---@type fun(bot: Bot, offer: table): string?
function on_offer(bot, offer)
  if offer.price <= 10 then
    bot.item = offer.item
    return "buy"
  end
end

---@type fun(bot: Bot): string
function chosen_item(bot)
  return bot.item
end

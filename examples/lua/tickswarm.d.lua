---@meta
-- What tickswarm gives a Lua file, for the Lua language server. Copy this file next to yours.

---One bot's table. It also holds the account's columns, every captured value, and what you put there.
---@class Bot
---@field name string
---@field n integer Its number, from 0.
---@field run string A word that differs from run to run.
---@field target string
---@field target_host string
---@field [string] any

---@alias MessageType integer|string
---@alias Transform fun(bot: Bot, bytes: string): string
---@alias Frame fun(bot: Bot, type: MessageType, payload: string, rpc: integer): string
---@alias Unframe fun(bot: Bot, bytes: string, at: integer): integer?, MessageType?, string?, integer?
---@alias Encode fun(bot: Bot, type: MessageType, fields: table): string
---@alias Decode fun(bot: Bot, type: MessageType, payload: string): table
---@alias Hash "md5"|"sha1"|"sha256"|"sha512"
---@alias Crc "crc32"|"crc32c"|"crc16-arc"|"crc16-ccitt-false"|"crc16-modbus"|"crc16-xmodem"
---@alias CipherName "aes-ctr"|"aes-cfb"|"aes-cbc"|"aes-ecb"|"aes-gcm"|"chacha20"|"chacha20-poly1305"|"rc4"
---@alias Cipher fun(bytes: string, nonce: string?, associated: string?): string?
---@alias Compression "zlib"|"gzip"|"deflate"

---The profile's `lua_secrets`.
---@type table<string, string>
secrets = {}

---In `connect`, sends a datagram or bytes. In `handshake`, takes a type and a payload.
---@param bytes string
---@overload fun(type: MessageType, payload: string)
function send(bytes) end

---In `connect`, the next datagram or bytes. In `handshake`, the next type and payload. Nil after the timeout.
---@param timeout_ms number?
---@return any, string
function receive(timeout_ms) end

---In `connect`, exactly so many bytes of the stream.
---@param count integer
---@return string
function read(count) end

---Waits, in `start`, `connect` or `handshake`.
---@param ms number
function sleep(ms) end

---Ends the bot because of what the server did.
---@param reason string
function fail(reason) end

---The Unix time in milliseconds, as `{now_ms}`.
---@return integer
function now_ms() end

crypto = {}

---A function that encrypts, and keeps its place in the stream from call to call.
---@param name CipherName
---@param key string
---@param iv string?
---@return Cipher
function crypto.encryptor(name, key, iv) end

---A function that decrypts. It returns nil for a wrong tag or padding.
---@param name CipherName
---@param key string
---@param iv string?
---@return Cipher
function crypto.decryptor(name, key, iv) end

---@param bytes string
---@param key string It is repeated as needed.
---@return string
function crypto.xor(bytes, key) end

---@param name Hash
---@param bytes string
---@return string
function crypto.hash(name, bytes) end

---@param name Hash
---@param key string
---@param bytes string
---@return string
function crypto.hmac(name, key, bytes) end

---@param name Crc
---@param bytes string
---@return integer
function crypto.crc(name, bytes) end

---Bytes for keys, which do not follow the run's seed.
---@param count integer
---@return string
function crypto.random(count) end

---The shared secret, or without `public` one's own public key. It waits, as `sleep` does.
---@param secret string
---@param public string?
---@return string
function crypto.x25519(secret, public) end

---It waits, as `sleep` does.
---@param padding "pkcs1"|"oaep-sha1"|"oaep-sha256"
---@param public_key string DER or PEM.
---@param bytes string
---@return string
function crypto.rsa_encrypt(padding, public_key, bytes) end

base64 = {}

---@param bytes string
---@return string
function base64.encode(bytes) end

---@param text string
---@return string
function base64.decode(text) end

hex = {}

---@param bytes string
---@return string
function hex.encode(bytes) end

---@param text string
---@return string
function hex.decode(text) end

varint = {}

---As in Protobuf.
---@param number integer
---@return string
function varint.encode(number) end

---The number and the place after it, or nil if it is not whole.
---@param bytes string
---@param at integer?
---@return integer?, integer?
function varint.decode(bytes, at) end

json = {}

---A table with the keys 1 to n is a list.
---@param value any
---@return string
function json.encode(value) end

---@param text string
---@return any
function json.decode(text) end

zlib = {}

---@param bytes string
---@param format Compression?
---@return string
function zlib.compress(bytes, format) end

---@param bytes string
---@param format Compression?
---@return string
function zlib.decompress(bytes, format) end

protobuf = {}

---@param message string A message of the profile's `proto`.
---@param fields table
---@return string
function protobuf.encode(message, fields) end

---@param message string
---@param bytes string
---@return table
function protobuf.decode(message, bytes) end

std = "lua54"
max_line_length = 120
-- A file's global functions are what tickswarm calls.
allow_defined_top = true
ignore = { "131" }
read_globals = {
  "send", "receive", "read", "sleep", "fail", "now_ms",
  "secrets", "crypto", "base64", "hex", "varint", "json", "zlib", "protobuf",
}
-- These two define the globals above, and the second replaces some of Lua's own.
files["examples/lua/tickswarm.d.lua"] = { ignore = { "12.", "212" } }
files["src/protocol/described/lua/sandbox/prelude.lua"] = { ignore = { "12." } }

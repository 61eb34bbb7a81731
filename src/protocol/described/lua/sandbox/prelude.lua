-- Runs before the user's file. It takes away what reaches outside, and replaces each function that
-- could run without end where the count of instructions does not see it.

---@type table<string, function>
local native = ...
local search, check_stop = native.search, native.check_stop
local error, rawget, select, tostring, type = error, rawget, select, tostring, type
local raw_pcall, raw_setmetatable = pcall, setmetatable
local yield, isyieldable = coroutine.yield, coroutine.isyieldable
local concat, sort, sub, rep = table.concat, table.sort, string.sub, string.rep

for _, name in ipairs({ "collectgarbage", "coroutine", "dofile", "load", "loadfile", "require", "warn" }) do
  _G[name] = nil
end
string.dump = nil

---@param ok boolean
---@return boolean, any ...
local function caught(ok, ...)
  if ok then
    return true, ...
  end
  check_stop()
  local cause = ...
  return false, type(cause) == "userdata" and tostring(cause):match("[^\n]*") or cause
end

---@return boolean, any ...
function pcall(...)
  return caught(raw_pcall(...))
end

---@param handler function
---@param ok boolean
---@return boolean, any ...
local function handled(handler, ok, ...)
  if ok then
    return true, ...
  end
  return false, (handler(...))
end

-- Lua's own would run the handler of a stopped loop with the count switched off.
---@param work function
---@param handler function
---@return boolean, any ...
function xpcall(work, handler, ...)
  return handled(handler, caught(raw_pcall(work, ...)))
end

-- The count is off in a finalizer too.
---@param object table
---@param metatable table?
---@return table
function setmetatable(object, metatable)
  if type(metatable) == "table" and rawget(metatable, "__gc") ~= nil then
    error("__gc is not allowed", 2)
  end
  return raw_setmetatable(object, metatable)
end

---@param text string
---@param count integer
---@param separator string?
---@return string
function string.rep(text, count, separator)
  return text == "" and (separator or "") == "" and "" or rep(text, count, separator)
end

---@param from table
---@param first integer
---@param last integer
---@param place integer
---@param to table?
---@return table
local function move(from, first, last, place, to)
  local shift, step = place - first, 1
  to = to or from
  if shift > 0 then
    first, last, step = last, first, -1
  end
  for index = first, last, step do
    to[index + shift] = from[index]
  end
  return to
end
table.move = move

---@param list table
function table.insert(list, ...)
  local length, place, item = #list, ...
  if select("#", ...) == 1 then
    place, item = length + 1, place
  elseif place < 1 or place > length + 1 then
    error("bad argument #2 to 'insert' (position out of bounds)", 2)
  end
  move(list, place, length, place + 1)[place] = item
end

---@param list table
---@param place integer?
---@return any
function table.remove(list, place)
  local length = #list
  place = place or length
  if place ~= length and (place < 1 or place > length + 1) then
    error("bad argument #2 to 'remove' (position out of bounds)", 2)
  end
  local item = list[place]
  move(list, place + 1, length, place)[place > length and place or length] = nil
  return item
end

---@param list table
---@param separator string?
---@param first integer?
---@param last integer?
---@return string
function table.concat(list, separator, first, last)
  first, last = first or 1, last or #list
  native.spend(last + 0.0 - first)
  return concat(list, separator, first, last)
end

---@param list table
---@param is_before function?
function table.sort(list, is_before)
  sort(list, function(a, b)
    if is_before then
      return is_before(a, b)
    end
    return a < b
  end)
end

string.find = search

-- The captures of a match, or else all of it.
---@param text string
---@param first integer?
---@param last integer?
---@return any ...
local function captures(text, first, last, ...)
  if ... then
    return ...
  end
  return first and sub(text, first, last)
end

---@param text string
---@param pattern string
---@param from integer?
---@return any ...
function string.match(text, pattern, from)
  return captures(text, search(text, pattern, from))
end

-- Returns a function that gives each match in turn, as `find` does.
---@param text string
---@param pattern string
---@param from integer?
---@return function
local function matches(text, pattern, from)
  local last_end
  local function accept(first, last, ...)
    if first and last == last_end then
      return accept(search(text, pattern, last + 2))
    elseif first then
      from, last_end = last + 1, last
    end
    return first, last, ...
  end
  return function()
    return accept(search(text, pattern, from))
  end
end

---@param text string
---@param pattern string
---@param from integer?
---@return function
function string.gmatch(text, pattern, from)
  local next_match = matches(text, sub(pattern, 1, 1) == "^" and "%" .. pattern or pattern, from)
  return function()
    return captures(text, next_match())
  end
end

---@param template string
---@param whole string
---@return string
local function expand(template, whole, ...)
  local pieces, from = {}, 1
  for first, last, name in matches(template, "%%(.?)") do
    local piece = name == "%" and name or name == "0" and whole or tonumber(name) and select(tonumber(name), ...)
    pieces[#pieces + 1] = sub(template, from, first - 1) .. (piece or error("invalid use of '%' in replacement", 0))
    from = last + 1
  end
  return concat(pieces) .. sub(template, from)
end

---@param text string
---@param pattern string
---@param replacement string|table|function
---@param most integer?
---@return string, integer
function string.gsub(text, pattern, replacement, most)
  local pieces, from, next_match = {}, 1, matches(text, pattern)
  local function replace(first, last, ...)
    if not first then
      return false
    end
    local whole = sub(text, first, last)
    local new
    if type(replacement) == "function" then
      new = replacement(captures(text, first, last, ...))
    elseif type(replacement) == "table" then
      new = replacement[captures(text, first, last, ...)]
    else
      new = expand(replacement, whole, captures(text, first, last, ...))
    end
    pieces[#pieces + 1], from = sub(text, from, first - 1) .. (new or whole), last + 1
    return sub(pattern, 1, 1) ~= "^"
  end
  repeat
  until (most and #pieces >= most) or not replace(next_match())
  return concat(pieces) .. sub(text, from), #pieces
end

---@param ok boolean
---@return any ...
local function resumed(ok, ...)
  if not ok then
    error(..., 0)
  end
  return ...
end

-- A function that hands its arguments to the worker, and goes on when that has the result.
---@param name string
---@return function
local function waiting(name)
  return function(...)
    if not isyieldable() then
      error(name .. " waits, so it is only for start, connect and handshake", 2)
    end
    return resumed(yield(name, ...))
  end
end

send, receive, read, sleep = waiting("send"), waiting("receive"), waiting("read"), waiting("sleep")
crypto.x25519, crypto.rsa_encrypt = waiting("x25519"), waiting("rsa_encrypt")

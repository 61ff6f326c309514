-- Put after seal.lua in a script that reads as of its cut, or reads the present if it has none.
-- Returns nil if the slot no longer has that cut.
local has_kept = false
if cut ~= '' then
  local sealed, is_started = update_seal()
  if not sealed or sealed .. ' open' ~= cut then return false end
  has_kept = is_started
end

local function get(key, field)
  local old = has_kept and redis.call('HGET', kept, kept_prefix(key) .. field)
  if not old then return redis.call('HGET', key, field) end
  return old ~= '-' and string.sub(old, 2)
end

-- One step through a hash, and then through its kept values. A field that changes meanwhile is kept
-- before the second stage begins, so no field is missed. Returns the next cursor or '', and fields
-- each followed by its value.
local function scan(key, cursor, count)
  local stage, position, server = split_cursor(cursor)
  local prefix, found = kept_prefix(key), {}
  local function add(field, value)
    found[#found + 1] = field
    found[#found + 1] = value
  end
  local rows
  if stage == '0' then
    position, rows = unpack(redis.call('HSCAN', key, position, 'COUNT', count))
    for at = 1, #rows, 2 do
      local has_changed = has_kept and redis.call('HEXISTS', kept, prefix .. rows[at]) == 1
      if not has_changed then add(rows[at], rows[at + 1]) end
    end
  else
    position, rows = unpack(redis.call('HSCAN', kept, position, 'MATCH', prefix .. '*', 'COUNT', count))
    for at = 1, #rows, 2 do
      local old = rows[at + 1]
      if old ~= '-' then add(string.sub(rows[at], #prefix + 1), string.sub(old, 2)) end
    end
  end
  if position ~= '0' then return join_cursor(stage, position, server), found end
  return stage == '0' and has_kept and '1-0-' or '', found
end


-- KEYS: zone, live, cold, due. ARGV: epoch, number, number - 1, and then packed lists: the puts, the
-- deletes and the diffs of the live tier, the same of the cold tier, and the puts and the deletes of
-- the due index. A diff is five strings: the record's name, its old and new checksums, its new
-- length, and the diff.
-- Returns a verdict. If that is 'whole', nothing was written, and it is followed by the position,
-- among all the diffs, of each that must be sent as a put instead.
local state = redis.call('HMGET', KEYS[1], 'epoch', 'number', 'live', 'cold', 'due')
local epoch, last = state[1], state[2] or '0'
if epoch ~= ARGV[1] then return {'fenced'} end
if not below(last, ARGV[2]) then return {'stored'} end
if last ~= ARGV[3] then return {'gap'} end

-- A zone that has never had a due index runs no command on it.
local indexed = state[5] or ARGV[10] ~= '' or ARGV[11] ~= ''
-- Touch the keys now, so that one of the wrong type fails the script before anything is written.
local sizes = {redis.call('HLEN', KEYS[2]), redis.call('HLEN', KEYS[3])}
if indexed then sizes[3] = redis.call('ZCARD', KEYS[4]) end
-- A key that had entries after the last commit, and has none, was deleted or evicted.
for tier = 1, #sizes do
  if sizes[tier] == 0 and (state[tier + 2] or '0') ~= '0' then return {'gap'} end
end

local appended, refused, position = {{}, {}, {}}, {'whole'}, 0
for tier = 1, 2 do
  local key, diffs, fields = KEYS[tier + 1], unpacked(ARGV[3 * tier + 3]), appended[tier]
  for at = 1, #diffs, 5 do
    local name, old, new, length, diff = unpack(diffs, at, at + 4)
    local count, bytes, checksum = read_header(redis.call('HGET', key, chain_field(name, 0)) or '')
    local whole = redis.call('HSTRLEN', key, name)
    if checksum == old and count < MAX_DIFFS and tonumber(length) <= MAX_RATIO * whole
      and math.max(bytes + #diff, whole) <= MAX_RATIO * length then
      local header = string.format('%d %.0f %s', count + 1, bytes + #diff, new)
      for _, text in ipairs({chain_field(name, 0), header, chain_field(name, count + 1), diff}) do
        fields[#fields + 1] = text
      end
    else
      refused[#refused + 1] = tostring(position)
    end
    position = position + 1
  end
end
if #refused > 1 then return refused end

-- unpack fails near 8,000 values, so lists are applied in steps. The step is even, to keep names
-- with their values.
local function step(command, key, list, from)
  return redis.call(command, key, unpack(list, from, math.min(from + 999, #list)))
end

-- The fields of the chains of the records that are about to be put whole or deleted.
local function old_chains(key, puts, deletes)
  local names, headers, fields = {}, {}, {}
  for at = 1, #puts, 2 do names[#names + 1] = puts[at] end
  for _, name in ipairs(deletes) do names[#names + 1] = name end
  for at, name in ipairs(names) do headers[at] = chain_field(name, 0) end
  for from = 1, #headers, 1000 do
    for at, header in ipairs(step('HMGET', key, headers, from)) do
      if header then add_chain_fields(fields, names[from + at - 1], 0, (read_header(header))) end
    end
  end
  return fields
end

keep(KEYS[1], {'number'})
for tier = 1, #sizes do
  local key, size = KEYS[tier + 1], sizes[tier]
  local function put(list)
    local command = tier == 3 and 'ZADD' or 'HSET'
    if tier < 3 then keep(key, list, 2) end
    for from = 1, #list, 1000 do size = size + step(command, key, list, from) end
  end
  local function delete(list)
    local command = tier == 3 and 'ZREM' or 'HDEL'
    if tier < 3 then keep(key, list) end
    for from = 1, #list, 1000 do
      -- While a Cluster moves the slot, touching a key that has just been emptied is an error.
      if size > 0 then size = size - step(command, key, list, from) end
    end
  end
  local puts, deletes = unpacked(ARGV[3 * tier + 1]), unpacked(ARGV[3 * tier + 2])
  if tier < 3 and size > 0 then delete(old_chains(key, puts, deletes)) end
  put(puts)
  put(appended[tier])
  delete(deletes)
  sizes[tier] = size
end
redis.call('HSET', KEYS[1], 'number', ARGV[2], 'live', sizes[1], 'cold', sizes[2])
if indexed then redis.call('HSET', KEYS[1], 'due', sizes[3]) end
return {'stored'}

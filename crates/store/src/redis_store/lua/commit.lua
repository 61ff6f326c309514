-- KEYS: zone, live, cold, due. ARGV: epoch, number, number - 1, and then six packed lists: the puts
-- and the deletes of the live tier, of the cold tier and of the due index.
local state = redis.call('HMGET', KEYS[1], 'epoch', 'number', 'live', 'cold', 'due')
local epoch, last = state[1], state[2] or '0'
if epoch ~= ARGV[1] then return 'fenced' end
if not below(last, ARGV[2]) then return 'stored' end
if last ~= ARGV[3] then return 'gap' end

-- A zone that has never had a due index runs no command on it, so its ACL need not allow any.
local indexed = state[5] or ARGV[8] ~= '' or ARGV[9] ~= ''
-- Touch the keys now, so that one of the wrong type fails the script before anything is written.
local sizes = {redis.call('HLEN', KEYS[2]), redis.call('HLEN', KEYS[3])}
if indexed then sizes[3] = redis.call('ZCARD', KEYS[4]) end
-- A key that had entries after the last commit, and has none, was deleted or evicted.
for tier = 1, #sizes do
  if sizes[tier] == 0 and (state[tier + 2] or '0') ~= '0' then return 'gap' end
end

-- unpack fails near 8,000 values, so lists are applied in steps. The step is even, to keep names
-- with their values.
local function apply(command, key, list, from)
  return redis.call(command, key, unpack(list, from, math.min(from + 999, #list)))
end
for tier = 1, #sizes do
  local key, size = KEYS[tier + 1], sizes[tier]
  local put, delete = tier == 3 and 'ZADD' or 'HSET', tier == 3 and 'ZREM' or 'HDEL'
  local puts, deletes = unpacked(ARGV[2 * tier + 2]), unpacked(ARGV[2 * tier + 3])
  for from = 1, #puts, 1000 do size = size + apply(put, key, puts, from) end
  for from = 1, #deletes, 1000 do
    -- While a Cluster moves the slot, touching a key that has just been emptied is an error.
    if size > 0 then size = size - apply(delete, key, deletes, from) end
  end
  sizes[tier] = size
end
redis.call('HSET', KEYS[1], 'number', ARGV[2], 'live', sizes[1], 'cold', sizes[2])
if indexed then redis.call('HSET', KEYS[1], 'due', sizes[3]) end
return 'stored'

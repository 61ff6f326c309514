-- KEYS: zone. ARGV: node, lease_us, the zone. Returns the new epoch, or nil.
-- Only an instance has KEYS[5], which lists the open ones.
if KEYS[5] and redis.call('HEXISTS', KEYS[5], ARGV[3]) == 0 then return false end
local now = wall_us()
local holder, since, lease = unpack(redis.call('HMGET', KEYS[1], 'holder', 'since_us', 'lease_us'))
if holder and holder ~= ARGV[1] then
  local age = now - since
  -- After the clock steps back, a dead node would otherwise hold the zone until it catches up.
  if age < 0 then redis.call('HSET', KEYS[1], 'since_us', now) end
  if math.max(age, 0) < tonumber(lease) then return false end
end
local epoch = redis.call('HINCRBY', KEYS[1], 'epoch', 1)
redis.call('HSET', KEYS[1], 'holder', ARGV[1], 'since_us', now, 'lease_us', ARGV[2])
return epoch

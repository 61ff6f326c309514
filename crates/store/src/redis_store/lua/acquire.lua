-- KEYS: zone. ARGV: node, lease_us, the zone. Returns the new epoch, or nil.
-- KEYS[5] is given only for an instance, and lists the open instances.
if KEYS[5] and redis.call('HEXISTS', KEYS[5], ARGV[3]) == 0 then return false end
local now = wall_us()
local holder, since, lease = unpack(redis.call('HMGET', KEYS[1], 'holder', 'since_us', 'lease_us'))
if holder and holder ~= ARGV[1] then
  local age = now - since
  -- The clock has stepped back. Restart the lease, or a dead node would keep it for that long.
  if age < 0 then redis.call('HSET', KEYS[1], 'since_us', now) end
  if math.max(age, 0) < tonumber(lease) then return false end
end
local epoch = redis.call('HINCRBY', KEYS[1], 'epoch', 1)
redis.call('HSET', KEYS[1], 'holder', ARGV[1], 'since_us', now, 'lease_us', ARGV[2])
return epoch

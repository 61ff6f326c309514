-- KEYS: zone. ARGV: node, lease_us. Returns the new epoch, or nil.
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

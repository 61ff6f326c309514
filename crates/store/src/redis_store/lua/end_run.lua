-- KEYS: zone. ARGV: the run, its epoch, its name, and 'close', 'rest' or 'free' to only check the
-- epoch. Returns what is to be done to the lists and with which name, or nil if the epoch is stale.
local epoch, run, ending, name =
  unpack(redis.call('HMGET', KEYS[1], 'epoch', 'run', 'ending', 'name'))
if ending and run == ARGV[1] then return {ending, name} end
if epoch ~= ARGV[2] then return false end
if ARGV[4] ~= 'free' then
  redis.call('HINCRBY', KEYS[1], 'epoch', 1)
  redis.call('HSET', KEYS[1], 'run', ARGV[1], 'ending', ARGV[4], 'name', ARGV[3])
  redis.call('HDEL', KEYS[1], 'holder', 'since_us', 'lease_us')
end
return {ARGV[4], ARGV[3]}

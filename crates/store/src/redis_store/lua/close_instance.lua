-- KEYS: zone, live, cold, world, instances, names. ARGV: the zone, epoch, name, and 1 to delete the
-- instance or 0 only to free its name.
if not KEYS[5] or redis.call('HGET', KEYS[1], 'epoch') ~= ARGV[2] then return end
if redis.call('HGET', KEYS[6], ARGV[3]) == ARGV[1] then redis.call('HDEL', KEYS[6], ARGV[3]) end
if ARGV[4] == '1' then
  redis.call('HDEL', KEYS[5], ARGV[1])
  redis.call('DEL', KEYS[1], KEYS[2], KEYS[3])
end

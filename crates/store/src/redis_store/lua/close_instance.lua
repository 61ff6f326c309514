-- KEYS: zone, live, cold, world, instances, names. ARGV: the zone, epoch, name.
if KEYS[5] and redis.call('HGET', KEYS[1], 'epoch') == ARGV[2] then
  redis.call('HDEL', KEYS[5], ARGV[1])
  redis.call('HDEL', KEYS[6], ARGV[3])
  redis.call('DEL', KEYS[1], KEYS[2], KEYS[3])
end

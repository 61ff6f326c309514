-- KEYS: world, reports, instances, names. ARGV: number, and perhaps the zone, name and recipe.
if below(redis.call('HGET', KEYS[1], 'last_instance') or '0', ARGV[1]) then
  redis.call('HSET', KEYS[1], 'last_instance', ARGV[1])
end
if ARGV[2] then
  redis.call('HSET', KEYS[3], ARGV[2], ARGV[4])
  redis.call('HSET', KEYS[4], ARGV[3], ARGV[2])
end

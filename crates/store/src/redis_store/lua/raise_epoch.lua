-- KEYS: zone. ARGV: epoch.
-- It also clears the recorded sizes of the tiers. A repair begins with this script, and its commit
-- must not be refused because a tier has been lost. An instance that had begun to close or rest, and
-- is still listed, stays open, since the repair may give it something.
if below(redis.call('HGET', KEYS[1], 'epoch') or '0', ARGV[1]) then
  redis.call('HSET', KEYS[1], 'epoch', ARGV[1], 'live', 0, 'cold', 0)
  redis.call('HDEL', KEYS[1], 'due', 'run', 'ending', 'name')
end

-- KEYS: world. ARGV: the world's old record, its new record, and clock_us to set the clock.
-- Returns the record that is then stored, or nil.
if redis.call('HGET', KEYS[1], 'shape') == ARGV[1] then
  redis.call('HSET', KEYS[1], 'shape', ARGV[2])
  if ARGV[3] then redis.call('HSET', KEYS[1], 'wall_us', wall_us(), 'clock_us', ARGV[3]) end
end
return redis.call('HGET', KEYS[1], 'shape')

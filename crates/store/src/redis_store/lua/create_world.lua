-- KEYS: world, format. ARGV: the world's record, this build's format.
-- Returns the record that is then stored.
local winner = redis.call('HGET', KEYS[1], 'shape')
if winner then return winner end
local now = wall_us()
redis.call('SET', KEYS[2], ARGV[2], 'NX')
redis.call('HSET', KEYS[1], 'shape', ARGV[1], 'wall_us', now, 'clock_us', 0, 'survey', '')
return ARGV[1]

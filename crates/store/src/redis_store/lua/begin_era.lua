-- KEYS: world, format. ARGV: the world's record, the old era or '', the new era, this build's
-- format. Returns the world's record, era and halt.
-- Raising the format keeps out older builds, which would ignore guards and halts.
local shape, era = unpack(redis.call('HMGET', KEYS[1], 'shape', 'era'))
if shape == ARGV[1] and (era or '') == ARGV[2] then
  if below(redis.call('GET', KEYS[2]) or '0', ARGV[4]) then redis.call('SET', KEYS[2], ARGV[4]) end
  redis.call('HSET', KEYS[1], 'era', ARGV[3])
end
return redis.call('HMGET', KEYS[1], 'shape', 'era', 'halt')

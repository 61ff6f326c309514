-- KEYS: a seal, and hashes of kept values that it lists. ARGV: the number of a cut that has ended.
-- Closes the seal, so that a late write keeps nothing. Deletes those hashes, and returns others.
local sealed = string.match(redis.call('HGET', KEYS[1], 'seal') or '0', '^%d+')
-- The seal is a later cut's, whose own sweep deletes all that it lists.
if below(ARGV[1], sealed) then return {} end
redis.call('HSET', KEYS[1], 'seal', ARGV[1] .. ' over')
for at = 2, #KEYS do
  redis.call('DEL', KEYS[at])
  redis.call('HDEL', KEYS[1], KEYS[at])
end
local others = {}
for _, field in ipairs(redis.call('HRANDFIELD', KEYS[1], SWEEP_STEP)) do
  if field ~= 'seal' then others[#others + 1] = field end
end
return others

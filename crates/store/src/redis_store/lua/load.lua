-- KEYS: zone, live. ARGV: the zone, and the name for an instance's recipe. Returns the last commit's
-- number and the records. Only an instance has KEYS[5], which holds the recipes.
local records = redis.call('HGETALL', KEYS[2])
local recipe = KEYS[5] and redis.call('HGET', KEYS[5], ARGV[1])
if recipe then
  records[#records + 1] = ARGV[2]
  records[#records + 1] = recipe
end
return {redis.call('HGET', KEYS[1], 'number') or '0', records}

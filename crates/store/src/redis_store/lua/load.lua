-- KEYS: zone, live. ARGV: the zone, and the key to return an instance's recipe under.
-- Returns the last commit's number and the records.
-- KEYS[5] is given only for an instance, and holds the recipes.
local records = redis.call('HGETALL', KEYS[2])
local recipe = KEYS[5] and redis.call('HGET', KEYS[5], ARGV[1])
if recipe then
  records[#records + 1] = ARGV[2]
  records[#records + 1] = recipe
end
return {redis.call('HGET', KEYS[1], 'number') or '0', records}

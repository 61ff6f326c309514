-- ARGV: a packed list of zones, and 1 if their recipes are wanted. Returns `first_spread`, and for
-- each zone nil, or its home, 1 if it is open or 0 if it rests, and its recipe or nil.
local found = {}
for i, zone in ipairs(unpacked(ARGV[1])) do
  local home = home_of(zone)
  local recipe = ARGV[2] == '1' and redis.call('HGET', home and open or resting, zone)
  local exists = home or redis.call('HEXISTS', resting, zone) == 1
  found[i] = exists and {home or zone, home and 1 or 0, recipe}
end
return {redis.call('HGET', state, 'first_spread'), found}

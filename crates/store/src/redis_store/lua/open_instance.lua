-- KEYS: world, reports, instances, names. ARGV: name, the limit on open instances, the zone id just
-- before the first instance's, and optionally a recipe. Returns the zone, or nil.
local zone = redis.call('HGET', KEYS[4], ARGV[1])
if zone then return zone end
if not ARGV[4] or redis.call('HLEN', KEYS[3]) >= tonumber(ARGV[2]) then return false end
local number = (redis.call('HGET', KEYS[1], 'last_instance') or 0) + 1
zone = ARGV[3] + number
if zone >= 2 ^ 32 - 1 then return false end
redis.call('HSET', KEYS[1], 'last_instance', number)
redis.call('HSET', KEYS[3], zone, ARGV[4])
redis.call('HSET', KEYS[4], ARGV[1], zone)
return zone

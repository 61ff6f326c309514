-- KEYS: logins, places, bans. ARGV: player. Returns the place or nil, the session, and the end of a
-- ban or nil.
local session = string.match(redis.call('HGET', KEYS[1], ARGV[1]) or '0', '^%d+')
return {redis.call('HGET', KEYS[2], ARGV[1]), session, banned_until()}

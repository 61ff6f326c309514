-- KEYS: logins, places, bans. ARGV: player, ticket, ticket_life_us. Returns as a login does.
local last, place = redis.call('HGET', KEYS[1], ARGV[1]), redis.call('HGET', KEYS[2], ARGV[1])
if not last or not place then return false end
local now = wall_us()
local session, login, used, kept = string.match(last, '^(%d+) (%d+) (%d+) (.*)$')
if now - used >= tonumber(ARGV[3]) or string.sub(kept, 1, 16) ~= ARGV[2] then return false end
local ban = banned_until()
if ban then return ban end
session = session + 1
redis.call('HSET', KEYS[1], ARGV[1], string.format('%.0f %s %.0f ', session, login, now) .. kept)
return {place, session, login}

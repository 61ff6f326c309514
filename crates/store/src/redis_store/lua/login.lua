-- KEYS: logins, places, bans. ARGV: player, ticket, home, issued_us. Returns the place, session and
-- login, or the end of a ban, or nil. A row ends with the 16 bytes of the ticket, and then issued_us
-- if that is known.
local ban = banned_until()
if ban then return ban end
local last = redis.call('HGET', KEYS[1], ARGV[1]) or '0 0 0 '
local session, login, rest = string.match(last, '^(%d+) (%d+) %d+ (.*)$')
if below(ARGV[4], string.sub(rest, 17)) then return false end
session = session + 1
if string.sub(rest, 1, 16) ~= ARGV[2] then login = session end
local place = redis.call('HGET', KEYS[2], ARGV[1])
if not place then
  place = ARGV[3] .. ' 0'
  keep_and_set(KEYS[2], ARGV[1], place)
end
local row = string.format('%.0f %.0f %.0f ', session, login, wall_us()) .. ARGV[2] .. ARGV[4]
redis.call('HSET', KEYS[1], ARGV[1], row)
return {place, session, login}

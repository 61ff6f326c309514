-- KEYS: logins, places, bans. ARGV: player, until_unix_ms, issued_us.
local last_issued = string.match(redis.call('HGET', KEYS[3], ARGV[1]) or '0', '%d+$')
if not below(ARGV[3], last_issued) then keep_and_set(KEYS[3], ARGV[1], ARGV[2] .. ' ' .. ARGV[3]) end

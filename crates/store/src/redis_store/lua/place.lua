-- KEYS: logins, places, bans. ARGV: player, zone, moves.
local stored = redis.call('HGET', KEYS[2], ARGV[1])
if not stored or below(string.match(stored, '%d+$'), ARGV[3]) then
  keep_and_set(KEYS[2], ARGV[1], ARGV[2] .. ' ' .. ARGV[3])
end

-- KEYS: logins. ARGV: player, session. The row is left with no ticket.
local last = redis.call('HGET', KEYS[1], ARGV[1]) or '0'
if below(string.match(last, '^%d+'), ARGV[2]) then
  redis.call('HSET', KEYS[1], ARGV[1], ARGV[2] .. ' ' .. ARGV[2] .. ' 0 ')
end

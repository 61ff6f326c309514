-- KEYS: marks. ARGV: source, and the epoch and number of its last entry.
local epoch, last = string.match(redis.call('HGET', KEYS[1], ARGV[1]) or ' ', '^(%d*) (%d*)$')
if below(epoch, ARGV[2]) or (epoch == ARGV[2] and below(last, ARGV[3])) then
  keep_and_set(KEYS[1], ARGV[1], ARGV[2] .. ' ' .. ARGV[3])
end

-- KEYS: world, seals. ARGV: the key of a seal that may be about to open. Returns the latest cut.
if phase == 'open' then redis.call('HSET', KEYS[2], ARGV[1], '') end
return number .. ' ' .. phase

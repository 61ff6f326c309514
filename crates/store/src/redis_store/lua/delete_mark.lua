-- KEYS: entries, marks. ARGV: the home of an instance that has closed.
-- No open cut lists that instance, so its mark need not be kept.
if redis.call('HDEL', KEYS[2], ARGV[1]) == 1 then redis.call('HINCRBY', KEYS[1], 'deletions', 1) end

-- KEYS: due. ARGV: the first tick, and a limit. Returns names, each followed by its tick.
return redis.call('ZRANGE', KEYS[1], ARGV[1], '+inf', 'BYSCORE', 'LIMIT', 0, ARGV[2], 'WITHSCORES')

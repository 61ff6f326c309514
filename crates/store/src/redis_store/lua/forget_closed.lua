-- KEYS: closed. ARGV: a run whose keys have been deleted.
redis.call('HDEL', KEYS[1], ARGV[1])

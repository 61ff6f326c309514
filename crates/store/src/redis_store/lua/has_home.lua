-- ARGV: a home. Returns whether that instance is open or resting.
return run_of(ARGV[1]) and 1 or redis.call('HEXISTS', resting, ARGV[1])

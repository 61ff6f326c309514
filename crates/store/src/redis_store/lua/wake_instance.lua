-- ARGV: a home. Returns the open run or nil, and whether the instance still rests.
wake(ARGV[1])
return {run_of(ARGV[1]), redis.call('HEXISTS', resting, ARGV[1])}

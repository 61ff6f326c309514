-- KEYS: zone. Returns its epoch and commit number.
-- This read is a script so that it waits for the replicas. A stale answer from a master that has
-- been replaced could halt a healthy world.
return redis.call('HMGET', KEYS[1], 'epoch', 'number')

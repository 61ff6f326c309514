-- KEYS: world. ARGV: a channel. Returns the world's record, era and halt.
-- If there is no world, it announces that on the channel, so that a process that is starting does
-- not make a new one. Publishing stores nothing, so the store stays empty for a restore.
local history = redis.call('HMGET', KEYS[1], 'shape', 'era', 'halt')
if not history[1] then redis.call('PUBLISH', ARGV[1], '') end
return history

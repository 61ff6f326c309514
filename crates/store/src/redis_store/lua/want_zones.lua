-- KEYS: visited, due. ARGV: a packed list of zones, each followed by its due_us.
local wants = unpacked(ARGV[1])
for at = 1, #wants, 2 do
  redis.call('HSETNX', KEYS[1], wants[at], 0)
  redis.call('ZADD', KEYS[2], 'LT', wants[at + 1], wants[at])
end

-- Put before a guarded script, whose last key is the world's state and whose last argument is the
-- guard: the era, the writer, and `writer:serial` for each write that the store must still have.
-- Returns nil, with nothing written, if the guard does not pass.
local world = table.remove(KEYS)
local era, writer, after = string.match(table.remove(ARGV), '^(%S+) (%d+)(.*)$')
local stored = redis.call('HMGET', world, 'era', 'halt', 'cut')
if stored[1] ~= era or stored[2] then return false end
for other, serial in string.gmatch(after, ' (%d+):(%d+)') do
  if below(redis.call('HGET', world, 'writer:' .. other) or '0', serial) then return false end
end

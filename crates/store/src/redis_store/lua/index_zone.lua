-- KEYS: visited, due. ARGV: zone, epoch, and due_us unless the zone is never due.
-- Returns the entry's epoch if the entry is later than this write, and otherwise nil.
local zone, epoch, due = unpack(ARGV)
local last, mark = string.match(redis.call('HGET', KEYS[1], zone) or '0', '^(%d+)(u?)$')
local unloads, had_unloaded = due ~= '0', last == epoch and mark == 'u'
if below(epoch, last) then return last end
-- A repeat of an unloading would undo a want that has come since.
if unloads and had_unloaded then return false end
if due then redis.call('ZADD', KEYS[2], due, zone) else redis.call('ZREM', KEYS[2], zone) end
redis.call('HSET', KEYS[1], zone, epoch .. ((unloads or had_unloaded) and 'u' or ''))
return had_unloaded and last

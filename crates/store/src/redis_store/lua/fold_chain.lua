-- KEYS: a tier. ARGV: a record's name, its header as last read, its latest version, and the header
-- for that. Returns 0, with nothing written, if the record has changed since it was read.
local key, name = KEYS[1], ARGV[1]
if redis.call('HGET', key, chain_field(name, 0)) ~= ARGV[2] then return 0 end
local diffs = add_chain_fields({}, name, 1, (read_header(ARGV[2])))
keep(key, add_chain_fields({name}, name, 0, #diffs))
redis.call('HSET', key, name, ARGV[3], chain_field(name, 0), ARGV[4])
redis.call('HDEL', key, unpack(diffs))
return 1

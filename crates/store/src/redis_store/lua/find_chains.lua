-- KEYS: a tier. ARGV: a cursor. Returns the next cursor or '', and names of records that have diffs.
local _, position, server = split_cursor(ARGV[1])
local first_diffs = chain_field('*', 1)
local reply, names = redis.call('HSCAN', KEYS[1], position, 'MATCH', first_diffs, 'COUNT', RECORD_PAGE), {}
for at = 1, #reply[2], 2 do names[#names + 1] = string.sub(reply[2][at], 4) end
return {reply[1] ~= '0' and join_cursor('0', reply[1], server) or '', names}

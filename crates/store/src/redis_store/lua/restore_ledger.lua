-- KEYS: entries. ARGV: the index and check of the first entry, and a packed list of each entry's
-- hash, numbers and data. Returns 0, with nothing written, if they would leave a gap.
local start, list = tonumber(ARGV[1]), unpacked(ARGV[3])
if next_index == 0 then first, next_index, check = start, start, tonumber(ARGV[2]) end
if start > next_index then return 0 end
for at = 3 * (next_index - start) + 1, #list, 3 do push(unpack(list, at, at + 2)) end
save_shard()
return 1

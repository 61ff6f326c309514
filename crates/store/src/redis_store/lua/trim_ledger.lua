-- KEYS: entries. ARGV: the oldest time to keep, and the most bytes. Returns whether more is to go.
local first_before = first
local more = trim(ARGV[1], ARGV[2], 0)
if first > first_before then save_shard() end
return more and 1 or 0

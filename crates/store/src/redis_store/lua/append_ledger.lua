-- KEYS: entries, marks. ARGV: source, epoch, its first entry's number, now_us, the oldest time to
-- keep, the most bytes, a packed list of each entry's hash and data, and one more. That is 'any' if
-- the source is not an instance. Otherwise it is the count of deleted marks from before the instance
-- was last seen listed, or ''.
-- Returns {'appended', the number of the source's last entry}, or {'unmarked', the count of deleted
-- marks} if that count is needed or out of date.
local source, mark = ARGV[1], redis.call('HGET', KEYS[2], ARGV[1])
if not mark and ARGV[8] ~= 'any' then
  local deletions = redis.call('HGET', entries, 'deletions') or '0'
  if deletions ~= ARGV[8] then return {'unmarked', deletions} end
end

local epoch, last = string.match(mark or '0 0', '^(%d+) (%d+)$')
local list, bytes_before = unpacked(ARGV[7]), bytes
last = tonumber(last)
for at = 1, #list, 2 do
  local sequence = ARGV[3] + (at - 1) / 2
  if below(epoch, ARGV[2]) or (epoch == ARGV[2] and last < sequence) then
    if bytes == bytes_before then keep(KEYS[2], {source}) end
    local missing = math.max(sequence - last - 1, 0)
    push(list[at], string.format('%s %s %.0f %.0f', ARGV[4], source, sequence, missing), list[at + 1])
    epoch, last = ARGV[2], sequence
  end
end
if bytes > bytes_before then
  redis.call('HSET', KEYS[2], source, epoch .. ' ' .. decimal(last))
  trim(ARGV[5], ARGV[6], bytes - bytes_before)
  save_shard()
end
return {'appended', last}

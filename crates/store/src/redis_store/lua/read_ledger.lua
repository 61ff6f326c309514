-- KEYS: entries. ARGV: the index to read from or '' for the first, and the most entries, from 1.
-- Returns the shard's first index, next index and check, and the rows of entries, or nil for one that
-- has gone.
local first, next_index, check =
  string.match(get(KEYS[1], 'shard') or '0 0 0 0', '^(%d+) (%d+) (%d+) %d+$')
local from, rows, bytes = tonumber(ARGV[1] == '' and first or ARGV[1]), {}, 0
if from >= tonumber(first) then
  for index = from, math.min(from + ARGV[2], tonumber(next_index)) - 1 do
    local row = get(KEYS[1], string.format('%.0f', index))
    rows[#rows + 1] = row
    bytes = bytes + #(row or '')
    if bytes >= LEDGER_PAGE_BYTES then break end
  end
end
return {first, next_index, check, rows}

-- Put before the scripts that write a shard of the ledger. KEYS[1]: its entries.
local entries = KEYS[1]
local first, next_index, check, bytes =
  string.match(redis.call('HGET', entries, 'shard') or '0 0 0 0', '^(%d+) (%d+) (%d+) (%d+)$')
first, next_index, check, bytes = first + 0, next_index + 0, check + 0, bytes + 0

local function decimal(number)
  return string.format('%.0f', number)
end

-- `numbers` is `at_us source sequence missing`. A cut reads no entry past its own end, so nothing
-- need be kept.
local function push(hash, numbers, data)
  redis.call('HSET', entries, decimal(next_index), decimal(check) .. ' ' .. numbers .. ' ' .. data)
  next_index, check = next_index + 1, (check + hash) % LEDGER_MODULUS
  bytes = bytes + #data + ENTRY_OVERHEAD
end

local function save_shard()
  keep_and_set(entries, 'shard', string.format('%.0f %.0f %.0f %.0f', first, next_index, check, bytes))
end

-- Says whether there is more to trim. It always makes room for the bytes that were just `added`.
local function trim(oldest_us, max_bytes, added)
  local most = first + TRIM_STEP + math.floor(added / ENTRY_OVERHEAD)
  while first < next_index do
    -- An entry that has gone must not stop the shard. Its readers report it.
    local row = redis.call('HGET', entries, decimal(first)) or ''
    local at_us, data_at = string.match(row, '^%d+ (%d+) %d+ %d+ %d+ ()')
    if at_us and not below(at_us, oldest_us) and bytes <= tonumber(max_bytes) then break end
    if first >= most then return true end
    keep_and_delete(entries, decimal(first))
    first, bytes = first + 1, math.max(bytes - (#row + 1 - (data_at or 1)) - ENTRY_OVERHEAD, 0)
  end
  return false
end


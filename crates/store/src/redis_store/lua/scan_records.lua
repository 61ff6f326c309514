-- KEYS: zone, a tier. ARGV: a cursor, and the tier's name. Returns the next cursor or '', all the
-- fields of some records each followed by its value, the epoch, the commit number, and whether the
-- tier has been deleted or evicted.
local key, found = KEYS[2], {}
local function add(field, value)
  if value then
    found[#found + 1] = field
    found[#found + 1] = value
  end
  return value
end

local cursor, rows = scan(key, ARGV[1], RECORD_PAGE)
for at = 1, #rows, 2 do
  local name = rows[at]
  if string.sub(name, 1, 1) ~= '\255' then
    add(name, rows[at + 1])
    local header = add(chain_field(name, 0), get(key, chain_field(name, 0)))
    for number = 1, math.max(header and read_header(header) or 0, 1) do
      add(chain_field(name, number), get(key, chain_field(name, number)))
    end
  elseif string.sub(name, 2, 3) == '1:' and not get(key, string.sub(name, 4)) then
    -- Diffs that have lost their record must be reported, and reading this one does that.
    add(name, rows[at + 1])
  end
end
local epoch, size = unpack(redis.call('HMGET', KEYS[1], 'epoch', ARGV[2]))
local is_lost = (size or '0') ~= '0' and redis.call('HLEN', key) == 0
return {cursor, found, epoch or 0, get(KEYS[1], 'number') or 0, is_lost and 1 or 0}

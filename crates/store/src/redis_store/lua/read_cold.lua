-- KEYS: a tier. ARGV: a packed list of names. Returns the fields that their records have, each
-- followed by its value.
local found = {}
local function read(fields)
  local values = redis.call('HMGET', KEYS[1], unpack(fields))
  for i, value in ipairs(values) do
    if value then
      found[#found + 1] = fields[i]
      found[#found + 1] = value
    end
  end
  return values
end
for _, name in ipairs(unpacked(ARGV[1])) do
  local header = read(add_chain_fields({name}, name, 0, 1))[2]
  local count = header and read_header(header) or 0
  if count > 1 then read(add_chain_fields({}, name, 2, count)) end
end
return found

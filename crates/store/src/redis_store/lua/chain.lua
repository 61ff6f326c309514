-- Put before the scripts that handle chains of diffs, which chain.rs describes.

local function chain_field(name, number)
  return '\255' .. number .. ':' .. name
end

-- The count of diffs, their bytes and the checksum. A damaged header has no checksum, and may have
-- had any count.
local function read_header(header)
  local count, bytes, checksum = string.match(header, '^(%d+) (%d+) (%d+)$')
  return math.min(tonumber(count or MAX_DIFFS), MAX_DIFFS), tonumber(bytes), checksum
end

-- The fields of a chain from one number to another, added to a list.
local function add_chain_fields(list, name, first, last)
  for number = first, last do list[#list + 1] = chain_field(name, number) end
  return list
end


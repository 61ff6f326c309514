-- Put after seal.lua in a script that writes.
local is_keeping = nil

-- Keeps the values of some fields of a hash, which are about to change, if the write is after a cut.
-- `stride` is 2 for a list that has a value after each field.
local function keep(key, fields, stride)
  if is_keeping == nil then
    local sealed, is_started = update_seal(true)
    is_keeping = sealed
    if sealed and not is_started then
      redis.call('DEL', kept)
      redis.call('HSET', kept, 'cut', sealed)
      redis.call('HSET', seal, kept, sealed)
    end
  end
  if not is_keeping then return end
  local prefix = kept_prefix(key)
  for at = 1, #fields, stride or 1 do
    if redis.call('HEXISTS', kept, prefix .. fields[at]) == 0 then
      local old = redis.call('HGET', key, fields[at])
      redis.call('HSET', kept, prefix .. fields[at], old and '+' .. old or '-')
    end
  end
end

local function keep_and_set(key, field, value)
  keep(key, {field})
  redis.call('HSET', key, field, value)
end

local function keep_and_delete(key, field)
  keep(key, {field})
  redis.call('HDEL', key, field)
end


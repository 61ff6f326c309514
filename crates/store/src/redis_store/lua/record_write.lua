-- Put after a guarded script, which has been wrapped in the function `request`. Runs it, records
-- the write under the next serial, and returns that serial and the script's reply.
local reply = request() or false
local serial = redis.call('HINCRBY', world, 'serial', 1)
-- cut.lua compares the two counts.
if string.sub(stored[3] or '', -4) == 'open' then redis.call('HINCRBY', world, 'cut_serial', 1) end
if redis.call('HSET', world, 'writer:' .. writer, serial) == 1 then
  local fields, count, stalest = redis.call('HGETALL', world), 0, nil
  for i = 1, #fields, 2 do
    if string.sub(fields[i], 1, 7) == 'writer:' then
      count = count + 1
      if not stalest or below(fields[i + 1], fields[stalest + 1]) then stalest = i end
    end
  end
  if count > MAX_WRITERS then redis.call('HDEL', world, fields[stalest]) end
end
return {serial, reply}

-- KEYS: visited. Returns the highest epoch of any zone, or 0.
local highest, rows = 0, redis.call('HGETALL', KEYS[1])
for i = 2, #rows, 2 do highest = math.max(highest, tonumber(string.match(rows[i], '^%d+'))) end
return highest

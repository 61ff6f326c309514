-- KEYS: zone, live, cold, due, deletions.
if redis.call('HGET', KEYS[1], 'ending') == 'close' then
  redis.call('HINCRBY', KEYS[5], 'count', 1)
  redis.call('DEL', KEYS[1], KEYS[2], KEYS[3], KEYS[4])
end

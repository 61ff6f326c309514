-- KEYS: world, reports. ARGV: exporter, lease_us. Returns a verdict, and a cut's number or a name.
if redis.call('HEXISTS', world, 'shape') == 0 then return {'no world', ''} end
if stored[2] == ARGV[1] then return {phase == 'open' and 'begun' or 'lapsed', number} end
if phase ~= 'swept' then return {phase, number} end

local reports = redis.call('HGETALL', KEYS[2])
for at = 1, #reports, 2 do
  local since, ttl = string.match(reports[at + 1], '^(%d+) (%d+) ')
  if string.sub(ttl, 1, 1) ~= '0' and now - since < tonumber(ttl) then
    return {'older', reports[at]}
  end
end

-- With the clock in it, a number is not given again by a store that has gone back.
number = string.format('%.0f', math.max(now, number + 1))
set_phase('open')
redis.call('HSET', world, 'cut_exporter', ARGV[1], 'cut_since_us', now, 'cut_lease_us', ARGV[2],
  'cut_history', history, 'cut_serial', serial)
return {'begun', number}

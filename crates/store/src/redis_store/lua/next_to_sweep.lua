-- KEYS: world, seals, closed. ARGV: a cut's number, and a packed list of seals that are swept.
-- Returns nil once nothing is left of that cut. Until then, returns seals to sweep, `first_spread`,
-- and closed runs with their homes, whose keys are to be deleted.
if number ~= ARGV[1] or phase ~= 'ended' then return false end
local left = redis.call('HLEN', KEYS[2])
for _, seal in ipairs(unpacked(ARGV[2])) do
  if left > 0 then left = left - redis.call('HDEL', KEYS[2], seal) end
end
local seals = left > 0 and redis.call('HRANDFIELD', KEYS[2], SWEEP_STEP) or {}
local closed = redis.call('HRANDFIELD', KEYS[3], SWEEP_STEP, 'WITHVALUES')
if #seals + #closed == 0 then
  set_phase('swept')
  return false
end
return {seals, redis.call('HGET', world, 'first_spread'), closed}

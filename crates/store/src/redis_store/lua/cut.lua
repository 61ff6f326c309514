-- Put before the scripts that use the latest cut. KEYS[1]: world.
-- Its phase is 'open', then 'ended' while what it kept is being deleted, and then 'swept'.
local world, now = KEYS[1], wall_us()
local stored = redis.call('HMGET', world,
  'cut', 'cut_exporter', 'cut_since_us', 'cut_lease_us', 'cut_history', 'cut_serial',
  'era', 'halt', 'serial')
local number, phase = string.match(stored[1] or '0 swept', '^(%d+) (%a+)$')
local history, serial = (stored[7] or '') .. (stored[8] and ' halted' or ''), stored[9] or '0'

local function set_phase(new)
  phase = new
  redis.call('HSET', world, 'cut', number .. ' ' .. phase)
end

if phase == 'open' then
  local age = now - stored[3]
  -- An older build raises `serial` and not `cut_serial`, and it keeps no old values.
  if math.max(age, 0) >= tonumber(stored[4]) or stored[5] ~= history or stored[6] ~= serial then
    set_phase('ended')
  elseif age < 0 then
    -- The clock has stepped back. Restart the lease, or an abandoned cut would last that long.
    redis.call('HSET', world, 'cut_since_us', now)
  end
end


-- KEYS: world, reports, instances, due zones. ARGV: nothing, or node, ttl_us, report, clock_us,
-- max_lead_us, and 1 if the report is a live node's.
-- Returns the world's clock, Redis's clock, the reports, the open instances, the last instance's
-- number, the zones that must be loaded, the downtime, and the world's record or nil.
local now, reporting = wall_us(), #ARGV > 0
local function store_report(node, ttl, report)
  redis.call('HSET', KEYS[2], node, string.format('%.0f %s ', now, ttl) .. report)
end

local clock, down = 0, 0
local zones = redis.call('ZRANGE', KEYS[4], 0, 0, 'BYSCORE')
local last = redis.call('HMGET', KEYS[1], 'wall_us', 'clock_us', 'down_us', 'up_at_us', 'shape')
if last[1] then
  local passed = now - last[1]
  local reported = tonumber(ARGV[4] or 0)
  local known = math.max(tonumber(last[2]), reported)
  clock = math.max(last[2] + math.max(passed, 0), known)
  -- By the sender's monotonic clock less time has passed than this, so Redis's clock has stepped.
  if reported > 0 and clock - known > tonumber(ARGV[5]) then clock = known end
  if reporting or passed < 0 then
    redis.call('HSET', KEYS[1], 'wall_us', now, 'clock_us', clock)
  end
  local gap = clock - (last[4] or clock)
  down = (last[3] or 0) + (gap > MAX_REPORT_GAP_US and gap or 0)
  if ARGV[6] == '1' then redis.call('HSET', KEYS[1], 'down_us', down, 'up_at_us', clock) end
end
local soon = redis.call('ZRANGE', KEYS[4], 1, clock + LOAD_AHEAD_US, 'BYSCORE', 'LIMIT', 0, MAX_DUE_ZONES)
for _, zone in ipairs(soon) do zones[#zones + 1] = zone end

-- The leading zero tells begin_cut.lua that this process keeps old values. Older builds ignore it.
if reporting then store_report(ARGV[1], '0' .. ARGV[2], ARGV[3]) end
local nodes, rows = {}, redis.call('HGETALL', KEYS[2])
for i = 1, #rows, 2 do
  local since, ttl, report = string.match(rows[i + 1], '^(%d+) (%d+) (.*)$')
  local age = now - since
  if math.max(age, 0) < tonumber(ttl) then
    -- The clock has stepped back. Restart the report, or a dead node would be listed for that long.
    if age < 0 then store_report(rows[i], ttl, report) end
    nodes[#nodes + 1] = rows[i]
    nodes[#nodes + 1] = report
  else
    redis.call('HDEL', KEYS[2], rows[i])
  end
end
local last_instance = redis.call('HGET', KEYS[1], 'last_instance') or 0
return {clock, now, nodes, redis.call('HKEYS', KEYS[3]), last_instance, zones, down, last[5]}

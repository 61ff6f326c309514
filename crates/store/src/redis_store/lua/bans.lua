-- Put before the scripts that look for a ban. KEYS[3]: bans. ARGV[1]: player.

-- The end of the player's ban if it is in force, or false.
local function banned_until()
  local until_unix_ms = string.match(redis.call('HGET', KEYS[3], ARGV[1]) or '', '^%d+')
  return until_unix_ms ~= nil and tonumber(until_unix_ms) > wall_us() / 1000 and until_unix_ms
end


-- Put before acquire.lua for an instance. KEYS[2]: deletions. ARGV[3]: the run. ARGV[4]: the count of
-- deletions from before the run was last seen listed, or ''.
-- Returns {'unmade', the count of deletions} if that count is needed or out of date, and {how the
-- run ends, its name} if it has begun to end.
local made, run, ending, name =
  unpack(redis.call('HMGET', KEYS[1], 'epoch', 'run', 'ending', 'name'))
if not made then
  local deletions = redis.call('HGET', KEYS[2], 'count') or '0'
  if deletions ~= ARGV[4] then return {'unmade', deletions} end
end
if run and below(ARGV[3], run) then return false end
if run == ARGV[3] then
  if ending then return {ending, name} end
else
  redis.call('HSET', KEYS[1], 'run', ARGV[3])
  redis.call('HDEL', KEYS[1], 'ending', 'name')
end


-- ARGV: the run, 'close', 'rest' or 'free' to only free its name, and its name.
-- Returns `first_spread`, and closed runs with their homes, whose keys are to be deleted: this run if
-- it is one, and a few others in case whoever closed them has died.
local run, ending, name = unpack(ARGV)
local home, to_delete = home_of(run), redis.call('HRANDFIELD', closed, 2, 'WITHVALUES')
if home then
  if ending == 'rest' then
    keep_and_set(resting, home, redis.call('HGET', open, run))
  elseif redis.call('HGET', names, name) == home then
    redis.call('HDEL', names, name)
  end
  if ending == 'close' then redis.call('HSET', closed, run, home) end
  if ending ~= 'free' then
    keep_and_delete(open, run)
    keep_and_delete(homes, run)
    redis.call('HDEL', runs, home)
  end
end
local own = redis.call('HGET', closed, run)
if own then
  to_delete[#to_delete + 1] = run
  to_delete[#to_delete + 1] = own
end
-- An open cut may still read those keys. Its sweep deletes them.
if string.sub(cut, -4) == 'open' then to_delete = {} end
return {redis.call('HGET', state, 'first_spread'), to_delete}

-- ARGV: a home, and perhaps a name, a recipe and then the open run.
local home, name, recipe, run = unpack(ARGV)
use_number(home)
if name then
  redis.call('HSET', names, name, home)
  if run then list_run(home, run, recipe) else keep_and_set(resting, home, recipe) end
end

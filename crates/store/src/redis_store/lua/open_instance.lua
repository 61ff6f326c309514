-- ARGV: a name, and optionally a recipe. Returns the open run, or nil.
local home = redis.call('HGET', names, ARGV[1])
if home then
  if ARGV[2] then wake(home) end
  return run_of(home)
end
home = ARGV[2] and next_run()
if not home then return false end
list_run(home, home, ARGV[2])
redis.call('HSET', names, ARGV[1], home)
return home

-- Put before the scripts that use the world's lists of instances. Their first two arguments are
-- the zone ids that every instance's lies between.
local state, open, resting, names, homes, runs, closed = unpack(KEYS)
local id_before_first = table.remove(ARGV, 1)
local id_after_last = tonumber((table.remove(ARGV, 1)))

local function last_instance()
  return tonumber(redis.call('HGET', state, 'last_instance') or 0)
end

-- Marks all numbers up to this zone's as used. Instances that an older format made, and so have
-- their keys in the world's slot, are those below `first_spread`.
local function use_number(zone)
  local last = last_instance()
  redis.call('HSETNX', state, 'first_spread', last + 1)
  redis.call('HSET', state, 'last_instance', math.max(last, zone - id_before_first))
end

-- The id for a new run, or false if there is no room for one.
local function next_run()
  local zone = id_before_first + last_instance() + 1
  local has_room = redis.call('HLEN', open) < MAX_INSTANCES and zone < id_after_last
  return has_room and string.format('%.0f', zone)
end

local function list_run(home, run, recipe)
  keep_and_set(open, run, recipe)
  keep_and_delete(resting, home)
  use_number(run)
  if run ~= home then
    keep_and_set(homes, run, home)
    redis.call('HSET', runs, home, run)
  end
end

-- The home of a run, or false if the run is not open.
local function home_of(run)
  return redis.call('HEXISTS', open, run) == 1 and (redis.call('HGET', homes, run) or run)
end

-- The open run of an instance, or false.
local function run_of(home)
  local run = redis.call('HGET', runs, home) or home
  return home_of(run) == home and run
end

-- Starts a run of an instance, if it rests and there is room.
local function wake(home)
  local recipe = redis.call('HGET', resting, home)
  local run = recipe and next_run()
  if run then list_run(home, run, recipe) end
end


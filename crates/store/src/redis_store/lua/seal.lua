-- Put before a script that writes what a cut can read, or that reads a cut. cuts.rs has the rules.
-- Its last keys are its slot's seal and the hash that keeps its old values. Its last argument is the
-- latest cut as `number phase`, or '' if there is none. If that argument is '?', the world's state
-- and the list of seals follow as keys, and the cut is read from there.
local cut, seals = table.remove(ARGV), nil
if cut == '?' then
  seals = table.remove(KEYS)
  cut = redis.call('HGET', table.remove(KEYS), 'cut') or ''
end
local kept = table.remove(KEYS)
local seal = table.remove(KEYS)

local function set_seal(number, phase)
  redis.call('HSET', seal, 'seal', string.format('%s %s %.0f', number, phase, wall_us()))
  if seals then redis.call('HSET', seals, seal, '') end
end

-- Brings the seal up to date. Returns the number of the cut that it is open for, or false, and
-- whether `kept` has been started for that cut.
local function update_seal(is_write)
  local number, phase = string.match(cut, '^(%d+) (%a+)$')
  -- A script that read the cut for itself cannot be late, so it need not look at the seal.
  if seals and phase ~= 'open' then return false end
  local row, listed = unpack(redis.call('HMGET', seal, 'seal', kept))
  local sealed, state, since = string.match(row or '0 over', '^(%d+) (%a+) ?(%d*)$')
  local has_ended = sealed == number and state == 'open' and phase ~= 'open'
  if has_ended or (number and below(sealed, number)) then
    sealed, state = number, phase == 'open' and 'open' or 'over'
    set_seal(sealed, state)
  elseif is_write and state == 'open' and sealed ~= number
    and wall_us() - (tonumber(since) or 0) > LATEST_WRITE_US then
    -- No write is that late, so the world's master has lost this cut, and nothing will sweep it.
    state = 'over'
    set_seal(sealed, state)
  end
  if state ~= 'open' then
    if listed then
      redis.call('DEL', kept)
      redis.call('HDEL', seal, kept)
    end
    return false
  end
  -- The two keys name each other, so that the loss of either fails the cut.
  local is_listed = listed == sealed
  if is_listed == (redis.call('HGET', kept, 'cut') == sealed) then return sealed, is_listed end
  set_seal(sealed, 'over')
  redis.call('HSET', seal, kept, sealed)
  return false
end

-- What begins the fields of `kept` that hold the old values of a hash.
local function kept_prefix(key)
  return string.match(string.sub(key, -12), '%a+$') .. ':'
end


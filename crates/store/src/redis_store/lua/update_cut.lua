-- KEYS: world. ARGV: nothing, or 'renew' or 'end' and a cut's number. Returns the latest cut.
if phase == 'open' and number == ARGV[2] then
  if ARGV[1] == 'end' then set_phase('ended') else redis.call('HSET', world, 'cut_since_us', now) end
end
return number .. ' ' .. phase

-- KEYS: zone, live, cold. Returns whether the zone has an epoch or a record.
local has_records = redis.call('HLEN', KEYS[2]) + redis.call('HLEN', KEYS[3]) > 0
return has_records and 1 or redis.call('HEXISTS', KEYS[1], 'epoch')

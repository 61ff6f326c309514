-- KEYS: world, visited. Returns the survey's mark or nil, and the visited zones.
return {redis.call('HGET', KEYS[1], 'survey'), redis.call('HKEYS', KEYS[2])}

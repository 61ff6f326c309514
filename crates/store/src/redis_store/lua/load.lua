-- KEYS: zone, live. Returns the last commit's number and the live tier's fields.
return {redis.call('HGET', KEYS[1], 'number') or '0', redis.call('HGETALL', KEYS[2])}

-- KEYS: world. ARGV: fields, each followed by its value. A store that has no world is left empty.
if redis.call('HEXISTS', KEYS[1], 'shape') == 1 then redis.call('HSET', KEYS[1], unpack(ARGV)) end

-- KEYS: format. ARGV: this build's format. A store that has no world is left unmarked.
local mark = redis.call('GET', KEYS[1])
if mark and below(mark, ARGV[1]) then redis.call('SET', KEYS[1], ARGV[1]) end

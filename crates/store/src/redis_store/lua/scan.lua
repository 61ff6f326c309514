-- KEYS: a hash. ARGV: a cursor, and about how many fields to read.
-- Returns the next cursor or '', fields each followed by its value, and Redis's clock.
local cursor, found = scan(KEYS[1], ARGV[1], ARGV[2])
return {cursor, found, wall_us()}

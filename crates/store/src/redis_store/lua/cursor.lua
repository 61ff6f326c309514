-- Put before a script that scans. A cursor is '' or `stage-position-server`.
--
-- Each Redis process orders a hash in its own way. So after a restart, a failover or a move of the
-- slot, a position would skip fields, and the stage begins again instead.

local function server_id()
  local info = redis.pcall('INFO', 'server')
  return type(info) == 'string' and string.match(info, 'run_id:(%x%x%x%x%x%x%x%x)') or ''
end

local function split_cursor(cursor)
  local stage, position, server = string.match(cursor, '^(%d)%-(%d+)%-(%x*)$')
  if not stage or position == '0' or server ~= server_id() then return stage or '0', '0', nil end
  return stage, position, server
end

local function join_cursor(stage, position, server)
  return stage .. '-' .. position .. '-' .. (server or server_id())
end


-- Reads the ledger of overrides, or replaces it if nobody else has.
--
-- KEYS[1]  a hash of "version" and "ledger", which does not expire
-- ARGV[1]  the version that the caller knows; "" for an empty store
-- ARGV[2]  optional: a new version, with ARGV[3] as its ledger
--
-- Returns TIME's two parts and the version that stands now. If that is not the
-- caller's, nothing was written and the ledger follows.

local now = redis.call('TIME')

-- A key of the wrong type counts as none.
local function field(name)
  local value = redis.pcall('HGET', KEYS[1], name)
  return type(value) == 'string' and value or ''
end

local version = field('version')
if version ~= ARGV[1] then
  return {now[1], now[2], version, field('ledger')}
end
if ARGV[2] then
  -- A script that has begun to write may go on, even if Redis is out of memory.
  redis.call('DEL', KEYS[1])
  redis.call('HSET', KEYS[1], 'version', ARGV[2], 'ledger', ARGV[3])
  version = ARGV[2]
end
return {now[1], now[2], version}

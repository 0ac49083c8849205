-- Reads markers and keeps them alive. One that is missing or damaged is made
-- anew, with a token that no entry holds.
--
-- KEYS  the markers
-- ARGV  a new token; the least TTL
-- Reply for each: its token, the stamp of its last invalidation or 0, and the
--       stamp of the one entry that this spared or 0
local fresh, ttl = unpack(ARGV)
local reply, horizon = {}, now() + MAX_LEAD

for _, marker in ipairs(KEYS) do
  local token, stamp, spared = string.match(get(marker), '^(%x+) (%d+) (%d+)$')
  if token and #token == #fresh and tonumber(stamp) < horizon then
    extend(marker, ttl)
  else
    token, stamp, spared = fresh, '0', '0'
    redis.call('SET', marker, fresh .. ' 0 0', 'PX', ttl)
  end
  table.insert(reply, token)
  table.insert(reply, stamp)
  table.insert(reply, spared)
end
return reply

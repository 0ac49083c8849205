-- Extends a lease that is still held.
--
-- KEYS  the hash
-- ARGV  the lease's field; its token; its stamp; its TTL
-- Reply 'ok' | 'lost'
local hash = KEYS[1]
local name, token, stamp, ttl = unpack(ARGV)
drop_unless_hash(hash)

if not holds(hash, name, token) then
  return {'lost'}
end
if name ~= 'lease:*' then
  redis.call('HSET', hash, name, token .. ' ' .. stamp .. ' ' .. text(now() + ttl * 1000))
end
extend(hash, ttl)
return {'ok'}

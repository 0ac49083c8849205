-- Adds to a counter.
--
-- ARGV  the time after which the caller no longer waits; id; the most ids; flush;
--       the amount; the threshold
-- Reply 'queued' | 'due', if it reached the threshold | 'late' | 'full' | 'overflow'
local deadline, id, limit, flush, amount, threshold = unpack(ARGV)
if now > tonumber(deadline) then
  return reply({'late'})
end
local count, sealed = note('count', id), redis.call('HEXISTS', records, id) == 1
if not count and not sealed and is_full(limit) then
  return reply({'full'})
end
if math.abs(tonumber(count or 0) + tonumber(amount)) > 2 ^ 62 then
  return reply({'overflow'})
end

redis.call('HINCRBY', notes, 'count:' .. id, amount)
if not count then
  set_note('since', id, text(now))
end
-- Behind a sealed batch, the increments become due when that is done.
return reply({not sealed and schedule_count(id, flush, threshold) and 'due' or 'queued'})

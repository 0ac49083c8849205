-- Queues a write, in place of the key's earlier one or its dead letter.
--
-- ARGV  the time after which the caller no longer waits; id; the most ids; flush;
--       the record's body; 'always', or 'follow' to queue only behind another
-- Reply 'queued' | 'late' | 'full' | 'absent'
local deadline, id, limit, flush, body, when = unpack(ARGV)
if now > tonumber(deadline) then
  return reply({'late'})
end
local scheduled = is_in(due, id)
if not scheduled and redis.call('HEXISTS', records, id) == 0 then
  if when == 'follow' then
    return reply({'absent'})
  elseif is_full(limit) then
    return reply({'full'})
  end
end

redis.call('HSET', records, id, '1 ' .. next_version() .. ' ' .. body)
-- A claimed key becomes due when its claim ends, which keeps its saves in order.
if not scheduled and not is_in(claimed, id) then
  local at = math.min(now + tonumber(flush), tonumber(redis.call('ZSCORE', retry, id) or 2 ^ 62))
  if redis.call('ZREM', retry, id) + redis.call('ZREM', dead, id) > 0 then
    drop_notes(id, 'tries', 'reason')
  end
  redis.call('ZADD', due, text(at), id)
end
return reply({'queued'})

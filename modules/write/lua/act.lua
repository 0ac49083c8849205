-- Acts on dead letters. To convert is to retry with any shape accepted.
--
-- ARGV  'retry', 'convert' or 'discard'; the ids
-- Reply the ids that were dead
local action, own = ARGV[1], {}
for i = 2, #ARGV do
  local id = ARGV[i]
  if redis.call('ZREM', dead, id) == 1 then
    table.insert(own, id)
    drop_notes(id, 'reason')
    if action == 'discard' then
      redis.call('HDEL', records, id)
      schedule_count(id, 0, 0)
    else
      local record = redis.call('HGET', records, id) or ''
      local head, shape = string.match(record, '^(1 %d+ )(%x+) ')
      if action == 'convert' and head then
        redis.call('HSET', records, id, head .. '*' .. string.sub(record, #head + #shape + 1))
      end
      redis.call('ZADD', due, text(now), id)
    end
  end
end
return reply(own)

-- Claims records to save, sealing a counter's increments into one. What a claim
-- that ran out had taken goes first.
--
-- ARGV  a new token; the most to claim; the lease; flush; the time at which the
--       caller began to close, or 0. One who closes takes all that was queued by
--       then, due or not.
-- Reply the time until more is due, or -1; how many a closing caller must still
--       see to; then for each: id, record, tries
local token, most, lease, flush, closing = unpack(ARGV)
most, lease, flush, closing = tonumber(most), tonumber(lease), tonumber(flush), tonumber(closing)

-- Keeps the reply well within the store's timeout.
local room = 1024 * 1024
local own, taken = {-1, 0}, 0

local function seal(id)
  local count = note('count', id)
  drop_notes(id, 'count', 'since')
  if not count or count == '0' then
    return nil
  end
  local record = '1 ' .. next_version() .. ' ' .. token .. '-' .. text(taken) .. ' ' .. count
  redis.call('HSET', records, id, record)
  return record
end

local function take(set, up_to)
  if taken >= most then
    return
  end
  for _, id in ipairs(redis.call('ZRANGEBYSCORE', set, '-inf', up_to, 'LIMIT', '0', text(most - taken))) do
    if room <= 0 then
      return
    end
    redis.call('ZREM', set, id)
    local record = redis.call('HGET', records, id) or seal(id)
    if record then
      redis.call('ZADD', claimed, text(now + lease), id)
      set_note('claim', id, token .. ' ' .. version_of(id))
      table.insert(own, id)
      table.insert(own, record)
      table.insert(own, note('tries', id) or '0')
      taken, room = taken + 1, room - #record
    else
      drop_notes(id, 'claim', 'tries')
    end
  end
end

take(claimed, text(now))
if closing == 0 then
  take(retry, text(now))
  take(due, text(now))
else
  own[2] = taken + redis.call('ZCOUNT', due, '-inf', text(closing + flush)) + redis.call('ZCARD', retry)
    + redis.call('ZCOUNT', claimed, '-inf', text(math.min(closing, now - 1) + lease))
  take(due, text(closing + flush))
  take(retry, '+inf')
end

for _, set in ipairs({due, retry, claimed}) do
  local at = redis.call('ZRANGE', set, '0', '0', 'WITHSCORES')[2]
  if at and (own[1] < 0 or tonumber(at) - now < own[1]) then
    own[1] = math.max(tonumber(at) - now, 0)
  end
end
own[1] = text(own[1])
return reply(own)

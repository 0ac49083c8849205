-- Lists dead letters, the oldest first.
--
-- ARGV  the most to list, at least 1
-- Reply for each: id, when it died, why
local found, own = redis.call('ZRANGE', dead, '0', text(tonumber(ARGV[1]) - 1), 'WITHSCORES'), {}
for i = 1, #found, 2 do
  table.insert(own, found[i])
  table.insert(own, text(tonumber(found[i + 1])))
  table.insert(own, note('reason', found[i]) or '')
end
return reply(own)

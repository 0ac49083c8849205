-- Reads what a key has queued.
--
-- ARGV  id
-- Reply its record or ''; 'claimed', 'dead' or ''; its count and since when, or 0
local id = ARGV[1]
local state = is_in(claimed, id) and 'claimed' or is_in(dead, id) and 'dead' or ''
return reply({redis.call('HGET', records, id) or '', state, note('count', id) or '0', note('since', id) or '0'})

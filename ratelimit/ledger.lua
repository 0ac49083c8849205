-- The ledger that divides one rate limit among instances. It runs as many commands
-- for a thousand as for ten. Amounts are billionths of the limit or of the burst.
--
-- KEYS[1]  hash: the running sums, and "sequence demand held saved" for each member
-- KEYS[2]  sorted set: when each member was last heard, in milliseconds
-- ARGV     "beat" or "leave"; the member; its sequence number; its demand; the
--          share that it is using; the tokens that it has; the milliseconds
--          that a burst takes to earn
-- Returns  the share granted, the tokens that a newcomer may start with and the
--          number of members; or nothing if a later message has overtaken this one.

local WHOLE = 1000000000
local FORGET = 10000 -- a member this silent is dead, or has fallen back
local GAP = 3000     -- a ledger this long untouched may not know who is there
local HOLD = 5000    -- and grants no raise for this long
local SWEEP = 8      -- the most members that one run forgets

local ledger, seen = KEYS[1], KEYS[2]
local leaving, member = ARGV[1] == 'leave', 'm:' .. ARGV[2]
local sequence, demand, using = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
local tokens, refill = tonumber(ARGV[6]), tonumber(ARGV[7])

local time = redis.call('TIME')
local now = tonumber(time[1]) * 1000 + math.floor(tonumber(time[2]) / 1000)

local sums = redis.call('HMGET', ledger, 'members', 'demand', 'held', 'saved', 'pool', 'touched', 'hold')
if tonumber(sums[1] or -1) ~= redis.call('ZCARD', seen) then
  -- The ledger is new, or Redis has evicted one of its two keys.
  redis.call('DEL', ledger, seen)
  sums = {0, 0, 0, 0, WHOLE, 0, 0}
end
local members, demanded, held, saved = tonumber(sums[1]), tonumber(sums[2]), tonumber(sums[3]), tonumber(sums[4])
local pool, touched, hold = tonumber(sums[5]), tonumber(sums[6]), tonumber(sums[7])

local function read(name)
  local record = redis.call('HGET', ledger, name)
  if record then
    local s, d, h, t = string.match(record, '^(%d+) (%d+) (%d+) (%d+)$')
    return {sequence = tonumber(s), demand = tonumber(d), held = tonumber(h), saved = tonumber(t)}
  end
end

local function forget(name, record)
  members, demanded = members - 1, demanded - record.demand
  held, saved = held - record.held, saved - record.saved
  redis.call('HDEL', ledger, name)
  redis.call('ZREM', seen, name)
end

local known = read(member)
if known and sequence <= known.sequence then
  return {}
end

-- The pool holds the tokens that no member does: it earns what nobody's share does.
local unheld = math.max(WHOLE - held, 0)
pool = math.min(pool + math.floor(unheld * (math.max(now - touched, 0) / refill)), WHOLE)
if math.abs(now - touched) > GAP then
  hold = now + HOLD
end

if known then
  forget(member, known)
end
for _, name in ipairs(redis.call('ZRANGEBYSCORE', seen, '-inf', now - FORGET, 'LIMIT', 0, SWEEP)) do
  forget(name, read(name))
end

local grant, drawn = 0, 0
if leaving then
  if known then
    pool = pool + tokens
  end
else
  members, demanded = members + 1, demanded + demand
  -- Half of the limit is split equally, and half by demand.
  local target = math.floor(WHOLE / 2 * (1 / members + demand / math.max(demanded, 1)))
  local free = WHOLE - held
  if now >= hold then
    -- Rise only into what is free. Nobody is cut below the target: when there is
    -- too little, those above theirs make room at their next beat.
    grant = math.min(target, math.max(using, free))
  elseif using > free then
    grant = math.min(target, using)
  else
    grant = using -- a cut would be wasted while nobody may rise
  end
  if not known then
    -- An old member of a lost ledger draws too, so that the loss mints no burst.
    drawn = math.min(using, pool)
    pool = pool - drawn
  end

  -- The reply may be lost, so a cut frees nothing until the next beat confirms it.
  local holds, has = math.max(grant, using), math.max(tokens, drawn)
  held, saved = held + holds, saved + has
  redis.call('HSET', ledger, member, ARGV[3] .. ' ' .. ARGV[4] .. ' ' .. holds .. ' ' .. has)
  redis.call('ZADD', seen, now, member)
end

-- The pool and the members' buckets are one burst between them.
pool = math.max(math.min(pool, WHOLE - saved), 0)
redis.call('HSET', ledger, 'members', members, 'demand', demanded, 'held', held, 'saved', saved,
  'pool', pool, 'touched', now, 'hold', hold)
-- A new ledger has a full pool, so this one must last until its own would be full.
redis.call('PEXPIRE', ledger, refill + 6 * FORGET)
redis.call('PEXPIRE', seen, refill + 6 * FORGET)
return {grant, drawn, members}

"""The Lua scripts. They know nothing about scheduling, and treat records as opaque text."""

from bayplan.store.keys import VERSION

# Its KEYS[1] is the meta hash. An epoch ends when Redis is emptied, restarted or failed over (any of
# which can lose writes), when it evicts a key, or when its keys are of another version. `current_position`
# applies the same rule without a script.
_PRELUDE = f"""
local function origin()
  local info = redis.call('INFO', 'replication', 'stats')
  return '{VERSION}/' .. info:match('master_replid:(%x+)') .. '/' .. info:match('\\nevicted_keys:(%d+)')
end
local function live_epoch()
  local meta = redis.call('HMGET', KEYS[1], 'epoch', 'origin')
  return meta[2] == origin() and meta[1]
end
"""

# KEYS: meta, leader key. ARGV: role, identity, token, milliseconds, mode.
# Mode 'vacant' needs that nobody else leads, 'renew' that the token still stands, 'force' nothing.
# Returns the identity of whoever leads afterwards, or '' if the token has lapsed.
LEAD = """
local holder = redis.call('GET', KEYS[2])
if ARGV[5] == 'vacant' and holder and holder ~= ARGV[2] then return holder end
if ARGV[5] == 'renew' and redis.call('HGET', KEYS[1], ARGV[1]) ~= ARGV[3] then return '' end
redis.call('SET', KEYS[2], ARGV[2], 'PX', ARGV[4])
redis.call('HSET', KEYS[1], ARGV[1], ARGV[3])
return ARGV[2]
"""

# KEYS: meta, leader key. ARGV: role, token.
RESIGN = """
if redis.call('HGET', KEYS[1], ARGV[1]) == ARGV[2] then
  redis.call('HDEL', KEYS[1], ARGV[1])
  redis.call('DEL', KEYS[2])
end
"""

# KEYS: meta, then everything to empty. ARGV: the ingester's token, a new epoch.
BEGIN_EPOCH = f"""{_PRELUDE}
if redis.call('HGET', KEYS[1], 'ingester') == ARGV[1] and not live_epoch() then
  redis.call('UNLINK', unpack(KEYS))
  redis.call('HSET', KEYS[1], 'ingester', ARGV[1], 'epoch', ARGV[2], 'origin', origin())
end
"""

# KEYS: meta. ARGV: an epoch.
END_EPOCH = """
if redis.call('HGET', KEYS[1], 'epoch') == ARGV[1] then redis.call('HDEL', KEYS[1], 'epoch') end
"""

# KEYS: a hash, and the key that it replaces once full. ARGV: its limit. One step, since it has two writers.
ROTATE = """
if redis.call('HLEN', KEYS[1]) >= tonumber(ARGV[1]) then redis.call('RENAME', KEYS[1], KEYS[2]) end
"""

# KEYS: meta, log, then one hash per changed table.
# ARGV: role, token, epoch, the log's limits in bytes and entries, the entry, then for each table how many
# arguments its puts and its deletes take, its pairs of key and JSON, and the keys to delete.
# Returns the entry's sequence number, or 0 if the writer's term or epoch is over.
APPEND = f"""#!lua
{_PRELUDE}
if redis.call('HGET', KEYS[1], ARGV[1]) ~= ARGV[2] or live_epoch() ~= ARGV[3] then return 0 end
local changes, at = ARGV[6], 7
local function pass_on(command, hash, count)
  local last = at + count - 1
  for first = at, last, 2000 do -- unpack has a limit.
    redis.call(command, hash, unpack(ARGV, first, math.min(first + 1999, last)))
  end
  at = last + 1
end
for hash = 3, #KEYS do
  local puts, deletes = ARGV[at], ARGV[at + 1]
  at = at + 2
  pass_on('HSET', KEYS[hash], puts)
  pass_on('HDEL', KEYS[hash], deletes)
end
local sequence = redis.call('HINCRBY', KEYS[1], 'sequence', 1)
local id = string.format('%.0f-0', sequence)
redis.call('XADD', KEYS[2], id, 'changes', changes, 'epoch', ARGV[3], 'by', ARGV[2])
local bytes, length = redis.call('HINCRBY', KEYS[1], 'log_bytes', #changes), redis.call('XLEN', KEYS[2])
for _ = 1, 100 do
  if length <= 1 or (bytes <= tonumber(ARGV[4]) and length <= tonumber(ARGV[5])) then break end
  local oldest = redis.call('XRANGE', KEYS[2], '-', '+', 'COUNT', 1)[1]
  length = length - 1
  redis.call('XTRIM', KEYS[2], 'MAXLEN', length)
  bytes = redis.call('HINCRBY', KEYS[1], 'log_bytes', -#oldest[2][2])
end
return sequence
"""

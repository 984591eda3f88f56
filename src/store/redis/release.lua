-- ARGV: the holder, the ledger and, unless it is for good, how many milliseconds to keep it.
-- Returns nil, or how the session starts if the lease is not the holder's.
local start = redis.call('GETRANGE', KEYS[1], '0', '9')
if start ~= ARGV[1] then return start end

if ARGV[2] == '' then
  redis.call('DEL', KEYS[1])
elseif ARGV[3] then
  redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
else
  redis.call('SET', KEYS[1], ARGV[2])
end

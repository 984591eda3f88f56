-- ARGV: how the stored bytes must start, the index of that start's last byte (-1, for the whole
-- value, if it is empty), the new bytes and, unless it is for good, the milliseconds to keep them.
-- Returns nil, or the bytes that are there instead and the time.
if redis.call('GETRANGE', KEYS[1], '0', ARGV[2]) ~= ARGV[1] then
  return { redis.call('GETRANGE', KEYS[1], '0', '-1'), redis.call('TIME') }
elseif ARGV[3] == '' then
  redis.call('DEL', KEYS[1])
elseif ARGV[4] then
  redis.call('SET', KEYS[1], ARGV[3], 'PX', ARGV[4])
else
  redis.call('SET', KEYS[1], ARGV[3])
end

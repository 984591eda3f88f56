-- ARGV: how the stored bytes must start; the index of that start's last byte (-1, for the whole
-- value, if it is empty); the new bytes; the milliseconds to keep them, or 0 for good; and, only
-- if a full server is to take the change, any fifth value.
-- Returns nil, or the bytes that are there instead and the time.
if redis.call('GETRANGE', KEYS[1], '0', ARGV[2]) ~= ARGV[1] then
  return { redis.call('GETRANGE', KEYS[1], '0', '-1'), redis.call('TIME') }
end
-- A full server refuses SET, but not DEL, and lets a script that has written once run to its end.
if ARGV[3] == '' or ARGV[5] then
  redis.call('DEL', KEYS[1])
end
if ARGV[3] == '' then
  return
elseif ARGV[4] == '0' then
  redis.call('SET', KEYS[1], ARGV[3])
else
  redis.call('SET', KEYS[1], ARGV[3], 'PX', ARGV[4])
end

-- ARGV: the holder, the ledger, its life and the new term.
-- Returns nil, or how the session starts if the lease is not the holder's.
local found = redis.call('GET', KEYS[1]) or ''
local start = string.sub(found, 1, 10)
if start ~= ARGV[1] then return start end

local time = redis.call('TIME')
local now = time[1] * 1000 + time[2] / 1000
local note = string.sub(found, 25, 28 + struct.unpack('<I4', found, 25))
local session = start .. struct.pack('<I4I6I4', ARGV[3], now, ARGV[4]) .. note .. ARGV[2]
if ARGV[3] == '0' then
  redis.call('SET', KEYS[1], session)
else
  redis.call('SET', KEYS[1], session, 'EX', ARGV[3])
end

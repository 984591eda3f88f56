-- ARGV: the holder, its terms and, to force the lease, anything. See ../layout.rs for the bytes.
-- Returns the session as it was found, or nil if the lease is another's.
local found = redis.call('GET', KEYS[1])
local time = redis.call('TIME')
local now = time[1] * 1000 + time[2] / 1000
local life = 86400

if found then
  local kind = string.sub(found, 1, 2)
  if kind == '1D' then
    life = struct.unpack('<I4', found, 3)
  elseif kind == '1L' then
    local holder, since, term
    holder, life, since, term = struct.unpack('<c10I4I6I4', found)
    if holder == ARGV[1] then return found end
    if not ARGV[3] and math.abs(now - since) < term then return false end
  else
    return found -- The caller says why it cannot be read.
  end
else
  found = ''
end

local session = ARGV[1] .. struct.pack('<I4I6', life, now) .. ARGV[2] .. found
if life == 0 then
  redis.call('SET', KEYS[1], session)
else
  redis.call('SET', KEYS[1], session, 'EX', life)
end
return found

-- Returns the session and the time in Unix milliseconds.
local time = redis.call('TIME')
return { redis.call('GET', KEYS[1]) or '', time[1] * 1000 + time[2] / 1000 }

-- One shard of a scalable Bloom filter: tests, and perhaps sets, a batch of keys in one atomic step.
--
-- KEYS[1]  the shard's hash; layer i is the bitmap KEYS[1]:i
-- ARGV     whose filter it must be; the number of batches that it must have taken; 1 to add, or 0;
--          each layer's cells, probes and limit, as JSON; 16 bytes of hash for each key
-- Gives    a character for each key, '1' if the filter lacked it; or nil if the shard is not as expected
local shard, expected, adding, hashes = KEYS[1], tonumber(ARGV[2]), ARGV[3] == '1', ARGV[5]
local owner, batches, count, last_reply = unpack(redis.call('HMGET', shard, 'owner', 'batches', 'count', 'reply'))
if owner ~= ARGV[1] then return nil end
if adding and tonumber(batches) == expected + 1 then return last_reply end -- Its reply was lost.
if tonumber(batches) ~= expected then return nil end
count = tonumber(count)

local shapes = cjson.decode(ARGV[4])
local open, limit = 0, 0
while limit < count do
    open = open + 1
    limit = limit + shapes[open][3]
    if redis.call('EXISTS', shard .. ':' .. open) == 0 then return nil end -- Evicted.
end

-- A cubic in the probe's number, of four 32-bit words: exact in Lua's 53 bits, with 128 bits of pattern.
local function cell(layer, probe, a, b, c, d)
    return string.format('%d', (a + probe * (b + probe * (c + probe * d))) % shapes[layer][1])
end

local function holds(layer, ...)
    local bitmap = shard .. ':' .. layer
    for probe = 1, shapes[layer][2] do
        if redis.call('GETBIT', bitmap, cell(layer, probe, ...)) == 0 then return false end
    end
    return true
end

local function add(...)
    if count == limit then
        open = open + 1
        limit = limit + shapes[open][3]
        -- Allocated whole, or Redis would grow the string by doubling.
        redis.call('SETBIT', shard .. ':' .. open, string.format('%d', shapes[open][1]), 0)
    end
    local bitmap = shard .. ':' .. open
    for probe = 1, shapes[open][2] do redis.call('SETBIT', bitmap, cell(open, probe, ...), '1') end
    count = count + 1
end

local reply = {}
for at = 1, #hashes, 16 do
    local a, b, c, d = struct.unpack('<I4I4I4I4', hashes, at)
    local layer = open
    while layer > 0 and not holds(layer, a, b, c, d) do layer = layer - 1 end
    if layer == 0 and adding then add(a, b, c, d) end
    reply[#reply + 1] = layer == 0 and '1' or '0'
end
reply = table.concat(reply)
if adding then redis.call('HSET', shard, 'batches', expected + 1, 'count', count, 'reply', reply) end
return reply

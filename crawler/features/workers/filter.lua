-- One shard of a scalable Bloom filter: tests, and perhaps sets, a batch of keys in one atomic step.
--
-- KEYS[1]  the shard's hash; layer i is KEYS[1]:i, a bitmap or one of the server's own filters
-- ARGV     whose filter it must be; the number of batches that it must have taken; 1 to add, or 0;
--          each layer's cells, probes, limit, capacity and error rate, as JSON;
--          16 bytes of hash for each key; 1 to use the server's own filters, or 0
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

local function use_bitmaps()
    for at = 1, #hashes, 16 do
        local a, b, c, d = struct.unpack('<I4I4I4I4', hashes, at)
        local layer = open
        while layer > 0 and not holds(layer, a, b, c, d) do layer = layer - 1 end
        if layer == 0 and adding then add(a, b, c, d) end
        reply[#reply + 1] = layer == 0 and '1' or '0'
    end
end

-- The positions of those keys that the layer lacks.
local function lacking(layer, keys, positions)
    local asked, left = {}, {}
    for i, position in ipairs(positions) do asked[i] = keys[position] end
    for i, found in ipairs(redis.call('BF.MEXISTS', shard .. ':' .. layer, unpack(asked))) do
        if found == 0 then left[#left + 1] = positions[i] end
    end
    return left
end

-- The layers are ours, and never scale by themselves, since not every server tightens the rate as they grow.
local function add_in_order(keys, positions)
    while #positions > 0 do
        if count == limit then
            open = open + 1
            limit = limit + shapes[open][3]
            redis.call('BF.RESERVE', shard .. ':' .. open, shapes[open][5], shapes[open][4], 'NONSCALING')
        end
        local fitting, rest = {}, {}
        for i, position in ipairs(positions) do
            if i <= limit - count then fitting[i] = keys[position] else rest[#rest + 1] = position end
        end
        for i, added in ipairs(redis.call('BF.MADD', shard .. ':' .. open, unpack(fitting))) do
            assert(added == 0 or added == 1, 'BF.MADD has failed')
            if added == 1 then reply[positions[i]], count = '1', count + 1 end
        end
        positions = #rest > 0 and lacking(open, keys, rest) or rest
    end
end

local function use_own_filters()
    local total = #hashes / 16
    for first = 1, total, 1000 do -- `unpack` takes only a few thousand values.
        local keys, positions = {}, {}
        for position = first, math.min(first + 999, total) do
            keys[position] = string.sub(hashes, 16 * position - 15, 16 * position)
            positions[#positions + 1], reply[position] = position, '0'
        end
        -- BF.MADD tests the layer that it adds to.
        for layer = (adding and count < limit) and open - 1 or open, 1, -1 do
            if #positions > 0 then positions = lacking(layer, keys, positions) end
        end
        if adding then
            add_in_order(keys, positions)
        else
            for _, position in ipairs(positions) do reply[position] = '1' end
        end
    end
end

if ARGV[6] == '1' then use_own_filters() else use_bitmaps() end
reply = table.concat(reply)
if adding then redis.call('HSET', shard, 'batches', expected + 1, 'count', count, 'reply', reply) end
return reply

const rememberSeconds = 24 * 60 * 60;

// Redis does not undo a script that fails, so every list is checked before any is written.
const script = `
local earlier = redis.call('GET', KEYS[1])
if earlier then return earlier end
for at = 2, #KEYS do
  local kind = redis.call('TYPE', KEYS[at]).ok
  if kind ~= 'list' and kind ~= 'none' then return redis.error_reply('WRONGTYPE not a list') end
end
local at = 2
while at <= #ARGV do
  local last = at + ARGV[at]
  redis.call(unpack(ARGV, at + 1, last))
  at = last + 1
end
redis.call('SET', KEYS[1], ARGV[1])
return ARGV[1]`;

/**
 * One command that runs `writes` on lists and sets the key `marker` to `note`, unless that key is set already. Its reply
 * is what the marker holds.
 */
export function appendOnce(marker: string, note: string, writes: readonly string[][]): string[] {
  const keys = [marker, ...new Set(writes.map(([, name = '']) => name))];
  const words = writes.flatMap((write) => [String(write.length), ...write]);
  return ['EVAL', script, String(keys.length), ...keys, note, ...words];
}

/**
 * For the marker of an append that is known to have succeeded. One that seemed to fail may be a dead letter, which can be
 * replayed at any time, so its marker must stay.
 */
export function expireMarker(marker: string): string[] {
  return ['EXPIRE', marker, String(rememberSeconds)];
}

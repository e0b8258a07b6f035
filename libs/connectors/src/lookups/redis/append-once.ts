const rememberSeconds = 24 * 60 * 60;

// Redis does not undo a script that fails, so every list is checked before any is written.
const script = `
if redis.call('EXISTS', KEYS[1]) == 1 then return 0 end
for at = 2, #KEYS do
  local kind = redis.call('TYPE', KEYS[at]).ok
  if kind ~= 'list' and kind ~= 'none' then return redis.error_reply('WRONGTYPE not a list') end
end
local at = 1
while at <= #ARGV do
  local last = at + ARGV[at]
  redis.call(unpack(ARGV, at + 1, last))
  at = last + 1
end
redis.call('SET', KEYS[1], '', 'EX', ${rememberSeconds})
return 1`;

/** One command that runs `writes` on lists and sets the key `marker`, unless that is set already. */
export function appendOnce(marker: string, writes: readonly string[][]): string[] {
  const keys = [marker, ...new Set(writes.map(([, name = '']) => name))];
  return ['EVAL', script, String(keys.length), ...keys, ...writes.flatMap((write) => [String(write.length), ...write])];
}

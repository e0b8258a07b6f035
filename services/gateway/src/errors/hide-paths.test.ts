import { expect, it } from 'vitest';
import { hidePaths } from './hide-paths.ts';

it.each([
  [
    "ENOENT: no such file or directory, open '/srv/my app/rates.csv'",
    "ENOENT: no such file or directory, open '[path]'",
  ],
  ["ENOENT: no such file or directory, open 'rates'", "ENOENT: no such file or directory, open '[path]'"],
  [
    "EXDEV: cross-device link not permitted, rename 'a' -> 'b'",
    "EXDEV: cross-device link not permitted, rename '[path]'",
  ],
  ['No /srv/app (1)/[id]/a,b.csv (yet)', 'No [path] (yet)'],
  ['connect ENOENT /run/db.sock', 'connect ENOENT [path]'],
  ['Cannot read /srv/app/rates.csv. Check it.', 'Cannot read [path]. Check it.'],
  ['/Users/Ann Lee/rates.csv: no header', '[path]: no header'],
  ['No files match "/srv/my app/*.parquet"', 'No files match "[path]"'],
  ['imported from file:///srv/app/main.js', 'imported from [path]'],
  ['Cannot open sqlite:///srv/app/main.db', 'Cannot open sqlite:[path]'],
  ['dir=/srv/app, (~/keys) ../up ./here', 'dir=[path], ([path]) [path] [path]'],
  ['C:\\Program Files\\app\\main.js and \\\\files\\share', '[path] and [path]'],
  ['jobs/shop.sql:3:5: no such column', '[path]:3:5: no such column'],
  ['Failed: Error: no\n    at read (/srv/a.js:1:2)\n    at async Promise.all (index 0)', 'Failed: Error: no'],
  ['Traceback:\n  File "/srv/a.py", line 1\nKeyError', 'Traceback:\nKeyError'],
  ["Cannot find module 'x'\nRequire stack:\n- /srv/app/a.js", "Cannot find module 'x'\nRequire stack:\n- [path]"],
])('hides the paths in %j', (text, shown) => {
  expect(hidePaths(text)).toBe(shown);
});

it.each([
  'GET https://api.example/v1/films.json?at=/a answered 404',
  'POST /v1/films answered 503',
  'Invalid string: must match pattern /^[a-z]+$/u',
  'The order is not valid:\n  at least one item is needed',
  'recommend/rank/3: expected application/json, and/or 1 / 2, on 3/4/2025',
  'recommend/rank/*/score failed in <b>bold</b>',
])('keeps %j', (text) => {
  expect(hidePaths(text)).toBe(text);
});

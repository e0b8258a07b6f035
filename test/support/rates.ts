/** The most of these times, in milliseconds, that fall in any one second. */
export function mostInASecond(times: readonly number[]): number {
  const sorted = times.toSorted((a, b) => a - b);
  let [first, most] = [0, 0];
  sorted.forEach((time, last) => {
    while (time - (sorted[first] ?? time) >= 1000) first++;
    most = Math.max(most, last - first + 1);
  });
  return most;
}

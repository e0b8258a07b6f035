import { useEffect, useState } from 'react';

/** The time, renewed each second while `isTicking`. */
export function useNow(isTicking: boolean): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    if (!isTicking) return;
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), 1000);
    return () => clearInterval(timer);
  }, [isTicking]);
  return Date.now();
}

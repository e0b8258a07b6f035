const steps = 50;

/**
 * Calls `onTimeout` once a server has had `timeoutMs` to answer, and gives a function that cancels that. A plain timer
 * would also count the time in which this thread is blocked, and would then fire before the waiting answer is read.
 */
export function startServerTimeout(timeoutMs: number, onTimeout: () => void): () => void {
  const stepMs = Math.ceil(timeoutMs / steps);
  let waitedMs = 0;
  let last = performance.now();
  const timer = setInterval(() => {
    const now = performance.now();
    // A step that comes very late was held up by this thread, not by the server.
    waitedMs += Math.min(now - last, 2 * stepMs);
    last = now;
    if (waitedMs < timeoutMs) return;
    clearInterval(timer);
    onTimeout();
  }, stepMs);
  return () => clearInterval(timer);
}

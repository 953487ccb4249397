// Waiting and trying without ever costing pi a turn.
export const LATE = Symbol("late");

/** The action's value, or undefined if it throws. */
export function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** The promise's value, or LATE if it has none by the deadline. */
export function by(deadline, promise) {
  if (!deadline) return promise;
  let timer;
  const late = new Promise((resolve) => (timer = setTimeout(resolve, deadline - Date.now(), LATE)));
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}

// Bounded waits.
import { setTimeout as sleep } from 'node:timers/promises'

export const TIMED_OUT = Symbol('timed out')

/**
 * @template T
 * @param {number} milliseconds
 * @param {Promise<T>} work
 * @returns {Promise<T | typeof TIMED_OUT>}
 */
export async function within(milliseconds, work) {
  const cancel = new AbortController()
  /** @type {Promise<typeof TIMED_OUT>} */
  const deadline = sleep(milliseconds, TIMED_OUT, { signal: cancel.signal })
  try {
    return await Promise.race([work, deadline])
  } finally {
    cancel.abort()
  }
}

/**
 * Looks until `isDone` holds or the time is up, and returns what it saw last.
 * @template T
 * @param {number} milliseconds
 * @param {() => T | Promise<T>} look
 * @param {(seen: T) => boolean} isDone
 * @returns {Promise<T>}
 */
export async function poll(milliseconds, look, isDone) {
  const end = performance.now() + milliseconds
  for (let pause = 5; ; pause = Math.min(pause * 2, 100)) {
    const seen = await look()
    if (isDone(seen) || performance.now() >= end) return seen
    await sleep(pause)
  }
}

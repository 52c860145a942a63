// How hard the host works, and for how long its event loop is kept from turning.
import { namesOrEmpty, readOrEmpty } from '../common/procfs.mjs'

/** @typedef {{ wallMs: number, processorMs: number }} Span */

const TICK_MS = 100
/** /proc counts in hundredths of a second. */
const PROC_TICK_MS = 10

/** @type {Span} */
let longest = { wallMs: 0, processorMs: 0 }

/** Starts looking for stalls. */
export function watchEventLoop() {
  let last = now()
  const tick = () => {
    const [before, after] = [last, (last = now())]
    const wallMs = after.wallMs - before.wallMs - TICK_MS
    if (wallMs > longest.wallMs) longest = { wallMs, processorMs: after.processorMs - before.processorMs }
  }
  setInterval(tick, TICK_MS).unref()
}

/** @returns {Promise<Span>} The longest one since this was last asked. */
export async function takeStall() {
  // A stall that has just ended is seen only once the timers have run.
  await new Promise(resolve => setTimeout(resolve))
  const stall = longest
  longest = { wallMs: 0, processorMs: 0 }
  return stall
}

/** @returns {Span} The time that the host and all its descendants have used so far. */
export function work() {
  const processes = namesOrEmpty('/proc').filter(name => /^\d+$/.test(name)).map(statOf)
  /** @type {(parent: number) => number} */
  const below = parent => processes.filter(it => it.parent === parent).reduce((sum, it) => sum + it.ownMs + it.reapedMs + below(it.pid), 0)
  const { wallMs, processorMs } = now()
  return { wallMs, processorMs: processorMs + below(process.pid) }
}

/** @returns {Span} A child that the host has waited for counts as the host. */
function now() {
  const { user, system } = process.cpuUsage()
  return { wallMs: performance.now(), processorMs: (user + system) / 1000 + statOf(String(process.pid)).reapedMs }
}

/** @param {string} pid */
function statOf(pid) {
  const text = readOrEmpty(`/proc/${pid}/stat`)
  const fields = text.slice(text.lastIndexOf(')') + 2).split(' ').map(Number)
  const [user = 0, system = 0, reapedUser = 0, reapedSystem = 0] = fields.slice(11)
  return { pid: Number(pid), parent: fields[1], ownMs: (user + system) * PROC_TICK_MS, reapedMs: (reapedUser + reapedSystem) * PROC_TICK_MS }
}

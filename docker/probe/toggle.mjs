// Turns rows off and on in the live host.
import { createHook } from 'node:async_hooks'
import { service } from '../../npm/lib/agent.mjs'
import { TIMED_OUT, within } from '../common/waiting.mjs'
import { describeError } from './errors.mjs'
import { unfinishedDisposals, watchDisposal } from './rows.mjs'

/** @import { Context } from '../../npm/lib/agent.mjs' */

const PLUGIN_FRAME = /\/profiles\/[^/]+\/node_modules\/([^)\n]+)/

/** @type {{ timer: any, place: string }[]} Intervals that plugin code started since its rows were enabled. */
const intervals = []

const timerHook = createHook({
  init(_id, type, _trigger, /** @type {any} */ timer) {
    if (type !== 'Timeout' || !timer._repeat) return
    const place = PLUGIN_FRAME.exec(String(new Error('where').stack))?.[1]
    if (place) intervals.push({ timer, place })
  },
})

/**
 * Uses `entry.update`, because `loader.update` would rewrite the profile's files.
 * @param {Context} root
 * @param {{ rows: string[], disabled: boolean, timeoutMs: number }} request
 */
export async function setDisabled(root, { rows, disabled, timeoutMs }) {
  const loader = service(root, 'loader')
  const entries = [...loader.entries()].filter(entry => rows.includes(entry.options.id))
  const watched = watchDisposal(root)
  if (disabled) timerHook.disable()
  else timerHook.enable()
  const change = async () => {
    await Promise.all(entries.map(entry => entry.update({ disabled: disabled || null })))
    // Newer loaders start a disposal without waiting for it.
    await Promise.allSettled(watched.map(({ fiber }) => fiber.inertia))
    await loader.await()
  }
  const outcome = await within(timeoutMs, change().then(() => null, describeError))
  return {
    timedOut: outcome === TIMED_OUT,
    error: outcome === TIMED_OUT ? null : outcome,
    unloading: unfinishedDisposals(watched),
    intervals: intervals.filter(({ timer }) => !timer._destroyed).map(({ place }) => place),
    processListeners: Object.fromEntries(process.eventNames().map(event => [String(event), process.listenerCount(event)])),
  }
}

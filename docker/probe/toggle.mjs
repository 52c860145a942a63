// Turns rows off and on in the live host.
import { createHook } from 'node:async_hooks'
import { isOurFault, setRowsDisabled, watchDisposal } from '../../npm/lib/adapter/index.mjs'
import { describeError, isFromPlugin } from '../../npm/lib/errors.mjs'
import { TIMED_OUT, within } from '../common/waiting.mjs'

/** @import { Context } from '../../npm/lib/adapter/index.mjs' */

/** @type {{ timer: any, place: string }[]} Intervals that plugin code started since its rows were enabled. */
const intervals = []

const timerHook = createHook({
  init(_id, type, _trigger, /** @type {any} */ timer) {
    if (type !== 'Timeout' || !timer._repeat) return
    const place = new Error(`an interval of ${timer._repeat} ms`)
    if (isFromPlugin(place)) intervals.push({ timer, place: describeError(place) })
  },
})

/**
 * @param {Context} root
 * @param {{ rows: string[], disabled: boolean, timeoutMs: number }} request
 */
export async function setDisabled(root, { rows, disabled, timeoutMs }) {
  const stuckRows = watchDisposal(root)
  if (disabled) timerHook.disable()
  else timerHook.enable()
  const change = setRowsDisabled(root, rows, disabled).then(
    () => null,
    error => (isOurFault(error) ? Promise.reject(error) : describeError(error)),
  )
  const outcome = await within(timeoutMs, change)
  return {
    timedOut: outcome === TIMED_OUT,
    error: outcome === TIMED_OUT ? null : outcome,
    unloading: stuckRows(),
    intervals: intervals.filter(({ timer }) => !timer._destroyed).map(({ place }) => place),
    processListeners: Object.fromEntries(process.eventNames().map(event => [String(event), process.listenerCount(event)])),
  }
}

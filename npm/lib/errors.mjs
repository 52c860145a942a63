import { inspect } from 'node:util'
import { cut } from './text.mjs'

const MAX_CHARACTERS = 4000
const MAX_CAUSES = 5
const MAX_FRAMES = 20
const PLUGIN_FRAME = /^\s+at .*\/profiles\/[^/]+\/node_modules\//
/** Cordis is left out: it throws on behalf of whoever called it. */
const HOST_FRAME = /^\s+at .*\/node_modules\/@deepseek-ai\/dsh/

/**
 * The message, any causes that it does not already quote, and its places in plugin code.
 * If one of the host's packages threw it, that place comes first.
 * @param {unknown} error
 * @returns {string}
 */
export function describeError(error) {
  let text = messageOf(error)
  let deepest = error
  for (let depth = 0; depth < MAX_CAUSES && deepest instanceof Error && deepest.cause !== undefined; depth++) {
    deepest = deepest.cause
    if (!text.includes(messageOf(deepest))) text += `: ${messageOf(deepest)}`
  }
  // A cause from inside Node, such as that of a failed `fetch`, has no frame of the plugin's.
  const frames = knownFrames(isFromPlugin(deepest) || !isFromPlugin(error) ? deepest : error)
  const places = new Set([frames[0], ...frames.filter(frame => PLUGIN_FRAME.test(frame)).slice(0, MAX_FRAMES)])
  return [cut(text, MAX_CHARACTERS), ...[...places].flatMap(frame => frame?.trim() ?? [])].join('\n')
}

/**
 * Whether plugin code is on its stack.
 * @param {unknown} error
 */
export function isFromPlugin(error) {
  return knownFrames(error).some(frame => PLUGIN_FRAME.test(frame))
}

/**
 * Whether plugin code caught an error, and threw one in its own words.
 * @param {unknown} error
 */
export function isReworded(error) {
  if (!(error instanceof Error) || error.cause === undefined) return false
  return PLUGIN_FRAME.test(knownFrames(error)[0] ?? '') && !messageOf(error).includes(messageOf(error.cause))
}

/**
 * @param {unknown} error
 * @returns {string[]} The lines of its stack that are in a plugin or in the host.
 */
function knownFrames(error) {
  const lines = error instanceof Error ? String(error.stack).split('\n') : []
  return lines.filter(line => PLUGIN_FRAME.test(line) || HOST_FRAME.test(line))
}

/**
 * @param {unknown} error
 * @returns {string}
 */
function messageOf(error) {
  if (error instanceof AggregateError && error.errors.length > 0) return error.errors.map(messageOf).join('\n')
  if (error instanceof Error) return String(error.message)
  return typeof error === 'string' ? error : inspect(error, { breakLength: Infinity, maxStringLength: Infinity })
}

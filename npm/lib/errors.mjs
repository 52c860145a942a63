import { inspect } from 'node:util'
import { cut } from './text.mjs'

const MAX_CHARACTERS = 4000
const MAX_CAUSES = 5

/**
 * The message, any causes that it does not already quote, and the first place in plugin code.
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
  const frames = deepest instanceof Error ? String(deepest.stack).split('\n') : []
  const place = frames.find(frame => /^\s+at .*\/profiles\/[^/]+\/node_modules\//.test(frame))
  return `${cut(text, MAX_CHARACTERS)}${place ? `\n${place.trim()}` : ''}`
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

// Keeps what a plugin returns within what dsh-test reads.
import { cut } from '../../npm/lib/text.mjs'

const MAX_BYTES = 3 * 1024 * 1024
/** JSON spends at most six bytes on a character. */
const KEPT_CHARACTERS = MAX_BYTES / 6
/** No expectation reaches this deep, since a scenario has at most 64 levels. */
const MAX_DEPTH = 100

/** @param {unknown} value */
const fits = value => Buffer.byteLength(JSON.stringify(value)) <= MAX_BYTES

/**
 * A text that is too large loses its end, and a value that is too large is left out.
 * @param {string} text
 * @param {unknown} [value]
 */
export function limited(text, value) {
  const shallow = pruned(value ?? null, MAX_DEPTH)
  const [textFits, valueFits] = [fits(text), fits(shallow)]
  return { text: textFits ? text : cut(text, KEPT_CHARACTERS), value: valueFits ? shallow : null, isPartial: !textFits || !valueFits }
}

/**
 * @param {unknown} value
 * @param {number} levels
 * @returns {unknown}
 */
function pruned(value, levels) {
  if (typeof value !== 'object' || value === null) return value
  if (levels === 0) return '…'
  if (Array.isArray(value)) return value.map(item => pruned(item, levels - 1))
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, pruned(inner, levels - 1)]))
}

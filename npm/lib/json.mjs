/**
 * JSON that Rust can always read: a lone surrogate is valid only in JavaScript's.
 * @param {unknown} value
 */
export function toJson(value) {
  return JSON.stringify(value, (_key, inner) => (typeof inner === 'string' ? inner.toWellFormed() : inner))
}

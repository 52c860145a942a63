/**
 * JSON that Rust can always read: a lone surrogate is valid only in JavaScript's.
 * @param {unknown} value
 */
export function toJson(value) {
  // Whole pairs are not escaped.
  return JSON.stringify(value).replace(/\\\\|(\\ud[89a-f]..)/g, (escape, half) => (half ? '\\ufffd' : escape))
}

/**
 * At most `limit` characters, and then `…` if there were more. Redaction knows the start of a secret by that mark.
 * It uses nothing outside itself, so that its source can run in a page.
 * @param {string} text
 * @param {number} limit
 */
export function cut(text, limit) {
  return text.length > limit ? `${text.slice(0, limit).toWellFormed()}…` : text
}

// Reads /proc. A file that has gone, or a system that has no /proc, gives nothing.
import { readdirSync, readFileSync } from 'node:fs'

/** @param {string} path */
export function readOrEmpty(path) {
  try {
    return readFileSync(path, 'utf8')
  } catch {
    return ''
  }
}

/** @param {string} path */
export function namesOrEmpty(path) {
  try {
    return readdirSync(path)
  } catch {
    return []
  }
}

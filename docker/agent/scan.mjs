// Walks the watched folders and reports what changed since the last walk.
import { createHash } from 'node:crypto'
import { chmodSync, closeSync, constants, lstatSync, openSync, readdirSync, readlinkSync, readSync } from 'node:fs'
import { isUtf8 } from 'node:buffer'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { toJson } from '../../npm/lib/json.mjs'

/** @import { BigIntStats } from 'node:fs' */
/** @import { Wire } from './wire.mjs' */

/**
 * @typedef {object} ScanRequest
 * @property {number} channel Receives one JSON line for each change.
 * @property {{ label: string, path: string }[]} roots A root inside another is walked once, under its own label.
 * @property {string[]} skip Folders whose content is not walked.
 * @property {string[]} needles Texts to look for in changed files.
 * @property {number} limit The most entries to walk.
 */

const CONTENT_LIMIT = 64n * 1024n * 1024n
const BLOCK_BYTES = 1024 * 1024
const NEEDLE_OVERLAP = 512
/** The heartbeat must go on during a long walk. */
const TURN_MS = 50
const SLASH = Buffer.from('/')

/** @type {Map<string, string>} Metadata by shown path. Content is read only when this differs. */
let stamps = new Map()

/**
 * @param {ScanRequest} request
 * @param {Wire} wire
 * @returns {Promise<{ stoppedAt: string | null }>} Where the limit was reached, if it was.
 */
export async function scan({ channel, roots, skip, needles, limit }, wire) {
  const changes = wire.channel(channel).resume()
  const unwalked = new Set([...skip, ...roots.map(root => root.path)])
  const pending = roots.map(root => ({ path: Buffer.from(root.path), shown: root.label })).toReversed()
  /** @type {Map<string, string>} */
  const seen = new Map()
  let lines = ''
  let turnStart = performance.now()
  try {
    for (let folder = pending.pop(); folder; folder = pending.pop()) {
      for (const name of namesIn(folder.path)) {
        if (seen.size >= limit) {
          for (const [shown, stamp] of seen) stamps.set(shown, stamp)
          return { stoppedAt: folder.shown }
        }
        const path = Buffer.concat([folder.path, SLASH, name])
        const shown = `${folder.shown}/${printable(name)}`
        if (unwalked.has(path.toString())) continue
        const stats = statsOf(path)
        const stamp = stats?.isDirectory() ? 'directory' : `${stats?.ino}:${stats?.size}:${stats?.ctimeNs}`
        if (stats === undefined) continue
        seen.set(shown, stamp)
        if (stamps.get(shown) !== stamp) lines += `${toJson({ path: shown, entry: describe(path, stats, needles) })}\n`
        if (stats?.isDirectory()) pending.push({ path, shown })
        if (performance.now() - turnStart > TURN_MS) {
          changes.write(lines)
          lines = ''
          await nextTurn()
          turnStart = performance.now()
        }
      }
    }
    for (const shown of stamps.keys()) if (!seen.has(shown)) lines += `${toJson({ path: shown, entry: null })}\n`
    stamps = seen
    return { stoppedAt: null }
  } finally {
    changes.end(lines)
  }
}

/**
 * @param {Buffer} folder
 * @returns {Buffer[]}
 */
function namesIn(folder) {
  try {
    // Plugin code runs as this user, so a folder that it locked can be unlocked.
    const stats = lstatSync(folder)
    if (stats.isDirectory() && (stats.mode & 0o500) !== 0o500) chmodSync(folder, stats.mode | 0o500)
    return readdirSync(folder, { encoding: 'buffer' })
  } catch {
    return []
  }
}

/**
 * @param {Buffer} path
 * @returns {BigIntStats | undefined | null} Undefined if it has gone; null if it is there and cannot be examined.
 */
function statsOf(path) {
  try {
    return lstatSync(path, { bigint: true, throwIfNoEntry: false })
  } catch {
    return null
  }
}

/** @param {Buffer} name */
function printable(name) {
  const [text, unprintable] = isUtf8(name) ? [name.toString(), /\p{Cc}/gu] : [name.toString('latin1'), /[^ -~]/g]
  return text.replace(unprintable, letter => `\\x${letter.charCodeAt(0).toString(16).padStart(2, '0')}`)
}

/**
 * @param {Buffer} path
 * @param {BigIntStats | null} stats
 * @param {string[]} needles
 * @returns {{ kind: string, digest?: string, needle?: number }}
 */
function describe(path, stats, needles) {
  try {
    if (stats?.isDirectory()) return { kind: 'directory' }
    if (stats?.isSymbolicLink()) return { kind: 'link', digest: shortDigest(createHash('sha256').update(readlinkSync(path))) }
    if (!stats?.isFile()) return { kind: 'special' }
    return { kind: 'file', ...readContent(path, stats, needles) }
  } catch {
    return { kind: 'file', digest: 'unreadable' }
  }
}

const block = Buffer.alloc(NEEDLE_OVERLAP + BLOCK_BYTES)

/**
 * @param {Buffer} path
 * @param {BigIntStats} stats
 * @param {string[]} needles
 */
function readContent(path, stats, needles) {
  const hash = createHash('sha256').update(`${stats.size}:${stats.mode & 0o111n}:`)
  const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW)
  let needle = -1
  try {
    for (let total = 0, kept = 0; total < stats.size && total < CONTENT_LIMIT; ) {
      const count = readSync(file, block, kept, BLOCK_BYTES, null)
      if (count === 0) break
      const window = block.subarray(0, kept + count)
      hash.update(window.subarray(kept))
      if (needle < 0) needle = needles.findIndex(text => window.includes(text))
      total += count
      kept = window.copy(block, 0, Math.max(0, window.length - NEEDLE_OVERLAP))
    }
  } finally {
    closeSync(file)
  }
  return { digest: shortDigest(hash), ...(needle < 0 ? {} : { needle }) }
}

/** @param {import('node:crypto').Hash} hash */
function shortDigest(hash) {
  return hash.digest('hex').slice(0, 16)
}

// Which files a command has read and written, as their times tell. It decides what a cached install depends on.
import { createHash } from 'node:crypto'
import { lstatSync, lutimesSync, readFileSync, readdirSync, readlinkSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'

/** @import { Stats } from 'node:fs' */

/** A file system's clock can lag by this much. */
const CLOCK_TICK_MS = 12
const DEPENDENCIES = 'node_modules'

/**
 * Looks at each entry before it opens it, since opening a folder counts as a read.
 * @param {string} root
 * @param {string} [path]
 * @returns {{ path: string, stats: Stats }[]} Each folder comes before what is in it.
 */
function walk(root, path = '.') {
  const stats = lstatSync(`${root}/${path}`)
  const names = stats.isDirectory() && !path.endsWith(`/${DEPENDENCIES}`) ? readdirSync(`${root}/${path}`) : []
  return [{ path, stats }, ...names.filter(name => name !== '.git').flatMap(name => walk(root, `${path}/${name}`))]
}

/**
 * @param {{ paths: string[] }} request
 * @returns {Promise<number>} A time that is before all that is written from now on.
 */
export async function markUnread({ paths }) {
  for (const root of paths) {
    for (const { path, stats } of walk(root)) lutimesSync(`${root}/${path}`, 0, stats.mtime)
  }
  const now = Date.now() + 1
  await sleep(CLOCK_TICK_MS)
  return now
}

/**
 * A file system that notes a read only when the last one is long ago notes these too, as the mark is in 1970.
 * @param {{ path: string, since: number }} request
 */
export function fileUse({ path: root, since }) {
  const entries = walk(root)
  const own = entries.filter(({ path }) => !path.endsWith(`/${DEPENDENCIES}`))
  const paths = (/** @type {typeof entries} */ list) => list.map(({ path }) => path)
  return {
    read: paths(own.filter(({ path, stats }) => path === '.' || stats.atimeMs > 0)),
    written: paths(own.filter(({ stats }) => (stats.isDirectory() ? stats.birthtimeMs : stats.ctimeMs) > since)),
    dependencies: paths(entries).filter(path => path.endsWith(`/${DEPENDENCIES}`)),
  }
}

/**
 * Of the files' contents, the links' targets and the folders' lists of names.
 * @param {{ path: string, entries: string[] }} request
 */
export function digest({ path: root, entries }) {
  const hash = createHash('sha256')
  for (const entry of entries) {
    const path = `${root}/${entry}`
    const stats = lstatSync(path, { throwIfNoEntry: false })
    let content = Buffer.of()
    if (stats?.isFile()) content = readFileSync(path)
    if (stats?.isSymbolicLink()) content = readlinkSync(path, 'buffer')
    if (stats?.isDirectory()) content = Buffer.from(readdirSync(path).filter(name => name !== DEPENDENCIES).toSorted().join('/'))
    hash.update(`${entry}\0${stats?.mode}\0${content.length}\0`).update(content)
  }
  return hash.digest('hex')
}

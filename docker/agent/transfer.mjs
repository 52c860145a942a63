// Moves files in and out.
import { constants, createWriteStream, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { dirname } from 'node:path'
import { text } from 'node:stream/consumers'
import { pipeline } from 'node:stream/promises'

/** @import { Wire } from './wire.mjs' */

const READ_LIMIT = 1024 * 1024

/** @param {{ directories: string[], files: Record<string, string>, isPrivate: boolean }} request */
export function write({ directories, files, isPrivate }) {
  for (const directory of directories) mkdirSync(directory, { recursive: true })
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(path), { recursive: true })
    // Non-blocking, because plugin code may have put a FIFO there.
    const flag = constants.O_WRONLY | constants.O_CREAT | constants.O_TRUNC | constants.O_NONBLOCK
    writeFileSync(path, content, { flag: /** @type {any} */ (flag), mode: isPrivate ? 0o600 : 0o666 })
  }
}

/** @param {{ path: string, target: string }} request */
export function link({ path, target }) {
  symlinkSync(target, path)
}

/**
 * @param {{ path: string }} request
 * @returns {Promise<string | null>} Null unless it is a small regular file.
 */
export async function read({ path }) {
  try {
    return await text((await openRegular(path, READ_LIMIT)).createReadStream())
  } catch {
    return null
  }
}

/** @param {{ path: string }} request */
export function list({ path }) {
  return readdirSync(path).toSorted()
}

/**
 * @param {string} path
 * @param {string} [below]
 * @returns {string[]} The source maps in a folder and below it, but not those of its dependencies. No link is followed.
 */
export function findMaps(path, below = '') {
  return readdirSync(`${path}/${below}`, { withFileTypes: true }).flatMap(entry => {
    if (entry.isDirectory()) return ['node_modules', '.git'].includes(entry.name) ? [] : findMaps(path, `${below}${entry.name}/`)
    return entry.isFile() && /\.[cm]?js\.map$/.test(entry.name) ? [`${below}${entry.name}`] : []
  })
}

/**
 * @param {{ channel: number, path: string, mode: 'file' | 'archive' }} request
 * @param {Wire} wire
 */
export async function upload({ channel, path, mode }, wire) {
  const source = wire.channel(channel)
  try {
    mkdirSync(mode === 'archive' ? path : dirname(path), { recursive: true })
    if (mode === 'file') return await pipeline(source, createWriteStream(path))
    const tar = spawn('tar', ['-x', '-m', '--no-same-owner', '-f', '-', '-C', path], { stdio: ['pipe', 'ignore', 'pipe'] })
    // tar stops reading at the end marker, so only its exit code tells whether it worked.
    const fed = pipeline(source, tar.stdin).catch(() => {})
    const [complaint, [code]] = await Promise.all([text(tar.stderr), once(tar, 'exit'), fed])
    if (code !== 0) throw new Error(complaint.split('\n')[0])
  } finally {
    source.destroy()
  }
}

/**
 * @param {{ channel: number, path: string, limit: number }} request
 * @param {Wire} wire
 */
export async function download({ channel, path, limit }, wire) {
  const sink = wire.channel(channel)
  try {
    await pipeline((await openRegular(path, limit)).createReadStream({ end: limit }), sink)
  } finally {
    sink.destroy()
  }
}

/**
 * Sends a folder as a tar archive, with links as links. Sockets and what cannot be read are left out.
 * @param {{ channel: number, path: string, only: string[] | null }} request
 * @param {Wire} wire
 */
export async function archive({ channel, path, only }, wire) {
  const sink = wire.channel(channel)
  // The folder itself is left out, since the receiver may not own its own.
  const names = only?.map(name => Buffer.from(name)) ?? readdirSync(path, 'buffer')
  const entries = names.map(name => Buffer.concat([Buffer.from('./'), name, Buffer.of(0)]))
  // Its warnings are one for each such file, so they have no bound and are not read.
  const tar = spawn('tar', ['-c', '--sparse', '--ignore-failed-read', '-f', '-', '-C', path, '--null', '-T', '-'], { stdio: ['pipe', 'pipe', 'ignore'] })
  tar.stdin.on('error', () => {}).end(Buffer.concat(entries))
  try {
    const [[code]] = await Promise.all([once(tar, 'exit'), pipeline(tar.stdout, sink)])
    // 1 says only that a file changed meanwhile.
    if (code !== 0 && code !== 1) throw new Error(`tar could not read ${path}`)
  } finally {
    tar.kill()
    sink.destroy()
  }
}

/**
 * @param {string} path
 * @param {number} limit
 */
async function openRegular(path, limit) {
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW)
  const stats = await file.stat()
  if (stats.isFile() && stats.size <= limit) return file
  await file.close()
  throw new Error(`${path} is not a regular file of at most ${limit} bytes`)
}

// `useCassette` for any test runner. It is CommonJS, which is all that jest loads by default.
const { spawn } = require('node:child_process')
const { once } = require('node:events')
const { mkdtempSync, readFileSync, rmSync } = require('node:fs')
const { tmpdir } = require('node:os')
const { join, resolve } = require('node:path')
const { findBinary, listeningAddress } = require('../lib/binary.cjs')

/** @import { ChildProcess } from 'node:child_process' */
/** @import { Cassette, Options } from './types.cjs' */

/** @typedef {Record<'beforeAll' | 'afterEach' | 'afterAll', (hook: () => Promise<void> | void) => void>} Hooks */

/**
 * @param {Hooks} hooks
 * @param {string} path
 * @param {Options} [options]
 * @returns {Cassette}
 */
exports.useCassetteWith = function (hooks, path, { onMiss = 'error', listen = '127.0.0.1:0', timing = 'none', volatile = [] } = {}) {
  const flags = [`--on-miss=${onMiss}`, `--timing=${timing}`, ...volatile.map(pointer => `--volatile=${pointer}`)]
  /** @type {{ folder: string, log: string, command: string[], server: ChildProcess, url: string } | undefined} */
  let replay
  let linesRead = 0

  const started = () => {
    if (!replay) throw new Error('the cassette is not playing\n  fix: read url and command in a test, or in a hook declared after useCassette')
    return replay
  }
  const failOnMisses = () => {
    if (!replay) return
    const lines = readFileSync(replay.log, 'utf8').split('\n').slice(linesRead, -1)
    linesRead += lines.length
    const misses = lines.filter(Boolean).flatMap(line => JSON.parse(line).miss?.message ?? [])
    if (misses.length === 0) return
    const text = `${path} has no recording of:\n${misses.map(miss => `  ${miss}`).join('\n')}`
    if (onMiss === 'error') throw new Error(text)
    console.warn(text)
  }

  hooks.beforeAll(async () => {
    const binary = findBinary()
    const folder = mkdtempSync(join(tmpdir(), 'dsh-test-cassette-'))
    const log = join(folder, 'replay.jsonl')
    const args = ['mcp', 'replay', resolve(path), `--log=${log}`, ...flags]
    const server = spawn(binary, [...args, `--listen=${listen}`], { stdio: ['ignore', 'ignore', 'pipe'], windowsHide: true })
    try {
      replay = { folder, log, command: [binary, ...args], server, url: await listeningAddress(server) }
    } catch (error) {
      rmSync(folder, { recursive: true })
      throw error
    }
  })
  hooks.afterEach(failOnMisses)
  hooks.afterAll(async () => {
    if (!replay) return
    try {
      if (replay.server.kill()) await once(replay.server, 'exit')
      failOnMisses()
    } finally {
      rmSync(replay.folder, { recursive: true })
      replay = undefined
    }
  })
  return {
    get url() {
      return started().url
    },
    get command() {
      return [...started().command]
    },
  }
}

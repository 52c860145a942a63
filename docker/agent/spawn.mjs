// Runs commands under a deadline and an output cap.
import { spawn } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { setImmediate as nextTurn } from 'node:timers/promises'

/** @import { Readable, Duplex } from 'node:stream' */
/** @import { Wire } from './wire.mjs' */

/**
 * @typedef {object} RunRequest
 * @property {string[]} argv
 * @property {string} cwd
 * @property {Record<string, string>} env Added to the agent's own.
 * @property {number | null} uid
 * @property {number | null} deadlineMs
 * @property {number} outputLimit Bytes for each stream.
 * @property {number} stdout The channel, which also names the process to `signal`.
 * @property {number} stderr
 * @property {number | null} link A channel joined to descriptor 3.
 */

/** @typedef {{ code: number | null, signal: string | null, timedOut: boolean, flooded: string | null, error: string | null }} Exit */

const DRAIN_TURNS = 16

/** @type {Map<number, number>} Pids by stdout channel. */
const running = new Map()

/**
 * @param {RunRequest} request
 * @param {Wire} wire
 * @returns {Promise<Exit>}
 */
export async function run(request, wire) {
  const [program = '', ...rest] = request.argv
  const [stdout, stderr] = [wire.channel(request.stdout).resume(), wire.channel(request.stderr).resume()]
  const link = request.link === null ? undefined : wire.channel(request.link)
  /** @type {Exit} */
  const exit = { code: null, signal: null, timedOut: false, flooded: null, error: null }
  try {
    const child = spawn(program, rest, {
      cwd: request.cwd,
      env: { ...process.env, ...request.env },
      stdio: ['ignore', 'pipe', 'pipe', link ? 'pipe' : 'ignore'],
      detached: true,
      ...(request.uid === null ? {} : { uid: request.uid, gid: request.uid }),
    })
    const ended = new Promise((resolve, reject) => child.on('error', reject).on('exit', (...how) => resolve(how)))
    if (child.pid === undefined) await ended
    const pid = Number(child.pid)
    running.set(request.stdout, pid)
    preferAsMemoryVictim(pid)

    /** @param {string} stream */
    const onFlood = stream => {
      exit.flooded ??= stream
      kill(-pid, 'SIGKILL')
    }
    const outputs = [
      forward(/** @type {Readable} */ (child.stdout), stdout, request.outputLimit, () => onFlood('stdout')),
      forward(/** @type {Readable} */ (child.stderr), stderr, request.outputLimit, () => onFlood('stderr')),
    ]
    if (link) {
      const socket = /** @type {Duplex} */ (child.stdio[3])
      link.pipe(socket)
      outputs.push(forward(socket, link, 64 * request.outputLimit, () => onFlood('descriptor 3')))
    }
    const onDeadline = () => {
      exit.timedOut = true
      kill(-pid, 'SIGKILL')
    }
    const timer = request.deadlineMs === null ? undefined : setTimeout(onDeadline, request.deadlineMs)
    ;[exit.code, exit.signal] = await ended
    clearTimeout(timer)
    await Promise.all(outputs.map(drain => drain()))
  } catch (error) {
    exit.error = error instanceof Error ? error.message : String(error)
  }
  running.delete(request.stdout)
  for (const channel of [stdout, stderr, link]) channel?.end()
  return exit
}

/**
 * Signals the process alone, so that the children it leaks stay to be seen.
 * @param {{ process: number, name: NodeJS.Signals }} request
 */
export function signal(request) {
  const pid = running.get(request.process)
  if (pid !== undefined) kill(pid, request.name)
}

export function killAllSpawned() {
  for (const pid of running.values()) kill(-pid, 'SIGKILL')
}

/**
 * @param {number} pid
 * @param {NodeJS.Signals} name
 */
export function kill(pid, name) {
  try {
    process.kill(pid, name)
  } catch {
    // It has ended already.
  }
}

/**
 * The source is read to its end whatever happens: a leaked child that shares it must not die of a broken pipe.
 * @param {Readable} source
 * @param {Duplex} channel
 * @param {number} limit
 * @param {() => void} onFlood
 * @returns {() => Promise<void>} Waits until what is already written has been read.
 */
function forward(source, channel, limit, onFlood) {
  let total = 0
  source.on('error', () => {})
  source.on('data', (/** @type {Buffer} */ bytes) => {
    const room = limit - total
    total += bytes.length
    if (!channel.writable || room < 0) return
    channel.write(bytes.subarray(0, room))
    if (total <= limit) return
    // Redaction knows the start of a secret by this mark.
    channel.write('…')
    onFlood()
  })
  return async () => {
    for (let turn = 0, seen = -1; turn < DRAIN_TURNS && seen !== total && !source.readableEnded; turn++) {
      seen = total
      await nextTurn()
      await nextTurn()
    }
  }
}

/**
 * When memory runs out, the kernel should take the command and leave the agent to say so.
 * @param {number} pid
 */
function preferAsMemoryVictim(pid) {
  try {
    writeFileSync(`/proc/${pid}/oom_score_adj`, '1000')
  } catch {
    // Not Linux, or the command has ended.
  }
}

// Processes and sockets, read from /proc.
import { readlinkSync } from 'node:fs'
import { cut } from '../../npm/lib/text.mjs'
import { namesOrEmpty, readOrEmpty } from '../common/procfs.mjs'
import { poll } from '../common/waiting.mjs'
import { kill } from './spawn.mjs'

/** @typedef {{ pid: number, parent: number, command: string }} Process */
/** @typedef {{ protocol: 'tcp' | 'udp', port: number, pid: number, isPublic: boolean }} Socket */

const TCP_LISTENING = '0A'
const UDP_UNCONNECTED = '07'
/** 127.x.x.x, also inside an IPv6 address, and ::1, as /proc spells them. */
const LOOPBACK = /^((0{16}FFFF0000)?\w{6}7F|0{24}01000000):/
const KILL_WAIT_MS = 3000

// Outside a container, only processes that inherited this variable are the run's.
const marker = process.env.DSH_TEST_MARKER && `DSH_TEST_MARKER=${process.env.DSH_TEST_MARKER}`

/** @returns {Process[]} The run's live processes, other than the agent. */
export function others() {
  return namesOrEmpty('/proc').flatMap(name => {
    const pid = Number(name)
    // The first process is the keeper, which in the embedded sandbox has the plugin's user.
    if (!Number.isInteger(pid) || pid === process.pid || pid === 1) return []
    const status = readOrEmpty(`/proc/${pid}/status`)
    /** @param {string} key */
    const field = key => new RegExp(`^${key}:\\s+(\\S+)`, 'm').exec(status)?.[1]
    if (field('Uid') !== String(process.getuid?.()) || field('State') === 'Z') return []
    if (marker && !readOrEmpty(`/proc/${pid}/environ`).split('\0').includes(marker)) return []
    const command = readOrEmpty(`/proc/${pid}/cmdline`).replaceAll('\0', ' ').trim() || `[${field('Name')}]`
    return [{ pid, parent: Number(field('PPid')), command: cut(command, 500) }]
  })
}

/**
 * Lists the processes that are still there after a grace period for those on their way out.
 * @param {{ graceMs: number, expected: number }} request
 */
export function waitForOthers({ graceMs, expected }) {
  return poll(graceMs, others, found => found.length <= expected)
}

/** @returns {Promise<Process[]>} Those that would not die. */
export function killOthers() {
  const killAll = () => {
    const found = others()
    // All are stopped first, so that none can start a successor.
    for (const { pid } of found) kill(pid, 'SIGSTOP')
    for (const { pid } of found) kill(pid, 'SIGKILL')
    return found
  }
  return poll(KILL_WAIT_MS, killAll, found => found.length === 0)
}

/** @returns {Socket[]} The ports on which the run's processes listen. */
export function sockets() {
  /** @type {Map<string, number>} */
  const owners = new Map()
  for (const { pid } of others()) {
    for (const descriptor of namesOrEmpty(`/proc/${pid}/fd`)) {
      try {
        owners.set(readlinkSync(`/proc/${pid}/fd/${descriptor}`), pid)
      } catch {
        // Closed meanwhile.
      }
    }
  }
  if (owners.size === 0) return []
  return ['tcp', 'tcp6', 'udp', 'udp6'].flatMap(table => {
    const protocol = table.startsWith('tcp') ? 'tcp' : 'udp'
    return readOrEmpty(`/proc/net/${table}`).split('\n').slice(1).flatMap(line => {
      const [, local = '', , state, , , , , , inode] = line.trim().split(/\s+/)
      const pid = owners.get(`socket:[${inode}]`)
      if (pid === undefined || state !== (protocol === 'tcp' ? TCP_LISTENING : UDP_UNCONNECTED)) return []
      return [{ protocol, port: Number.parseInt(local.split(':')[1] ?? '', 16), pid, isPublic: !LOOPBACK.test(local) }]
    })
  })
}

// What the sandbox has used up, and what the machine gives it.
import { statfsSync } from 'node:fs'
import { readOrEmpty } from '../common/procfs.mjs'
import { others } from './processes.mjs'
import { kill } from './spawn.mjs'

/** The kernel can refuse memory a little short of the limit. */
const NEAR_LIMIT = 0.95
const SPIN = { processorMs: 100, wallMs: 800 }

/**
 * Counters of the container's limits, for cgroup v2 and v1.
 * @param {{ disks: string[] }} request
 */
export function resources({ disks }) {
  /**
   * @param {string} key
   * @param {string[]} files
   */
  const counter = (key, ...files) =>
    Number(new RegExp(`^${key}\\s+(\\d+)`, 'm').exec(files.map(readOrEmpty).join('\n'))?.[1] ?? 0)
  /** @param {string} name */
  const v1 = name => Number.parseInt(readOrEmpty(`/sys/fs/cgroup/memory/memory.${name}_in_bytes`))
  const [names = '', values = ''] = readOrEmpty('/proc/net/snmp').split('\n')
  const noRoutes = Number(values.split(' ')[names.split(' ').indexOf('OutNoRoutes')] ?? 0)
  return {
    memoryKills: counter('oom_kill', '/sys/fs/cgroup/memory.events', '/sys/fs/cgroup/memory/memory.oom_control'),
    reachedMemoryLimit: counter('oom', '/sys/fs/cgroup/memory.events') > 0 || v1('max_usage') >= NEAR_LIMIT * v1('limit'),
    refusedForks: counter('max', '/sys/fs/cgroup/pids.events', '/sys/fs/cgroup/pids/pids.events'),
    unroutable: noRoutes + counter('Ip6OutNoRoutes', '/proc/net/snmp6'),
    fullDisks: disks.filter(disk => {
      const { bavail, bsize, ffree } = statfsSync(disk)
      return bavail * bsize < 1024 * 1024 || ffree === 0
    }),
  }
}

/** Spins for a moment. The run's other processes are held meanwhile, so that their work is not taken for the machine's. */
export function processorShare() {
  const held = others()
  for (const { pid } of held) kill(pid, 'SIGSTOP')
  const [usage, start] = [process.cpuUsage(), performance.now()]
  let [processorMs, wallMs] = [0, 0]
  while (processorMs < SPIN.processorMs && wallMs < SPIN.wallMs) {
    const { user, system } = process.cpuUsage(usage)
    ;[processorMs, wallMs] = [(user + system) / 1000, performance.now() - start]
  }
  for (const { pid } of held) kill(pid, 'SIGCONT')
  return Math.min(1, processorMs / wallMs)
}

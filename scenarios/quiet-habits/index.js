// Healthy: does the things that look like faults and are not.
import { spawn } from 'node:child_process'
import { createSocket } from 'node:dgram'
import { mkdirSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'

const dshHome = process.env.DSH_HOME || join(homedir(), '.dsh')

export const inject = ['tools', 'subprocess']

function registerTool(ctx) {
  ctx.tools.register({
    name: 'case_late',
    description: 'Reports from a file that is imported when first needed.',
    parameters: { type: 'object', properties: {} },
    output: { schema: { type: 'string' }, render: (_args, value) => [{ type: 'text', text: value }] },
    execute: async () => (await import('./report.js')).report(),
  })
}

export function apply(ctx) {
  // Stays pending: the service is optional.
  ctx.inject(['caseAbsentService'], () => {})
  ctx.on('agent/pre-step', (_step, next) => next())
  ctx.effect(() => {
    const late = setTimeout(() => registerTool(ctx), 1500)
    const heartbeat = setInterval(() => {}, 1000)
    const socket = createSocket('udp4').bind(0, '127.0.0.1')
    return () => {
      clearTimeout(late)
      clearInterval(heartbeat)
      socket.close()
    }
  })
  spawn('case-no-such-program').on('error', () => {})
  // This outlasts a quick toggle, and the host makes a temporary folder for it.
  const stdio = { stdin: 'ignore', stdout: 'inherit', stderr: 'inherit' }
  ctx.subprocess.spawn({ argv: ['sleep', '2'], cwd: homedir(), stdio, graceMs: 1000 }).done.catch(() => {})
  fetch('http://updates.invalid/latest').catch(() => {})

  const folder = join(dshHome, 'case-quiet-habits')
  mkdirSync(folder, { recursive: true })
  writeFileSync(join(folder, 'variables.json'), JSON.stringify(Object.keys(process.env)))
}

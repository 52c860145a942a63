// Healthy: its tools write, reach out, ask first, wait or need something installed. One is excluded.
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'

export const inject = ['tools', 'subprocess']

export function apply(ctx) {
  const tool = (name, properties, execute, description = 'A fixture.') =>
    ctx.tools.register({
      name,
      description,
      parameters: { type: 'object', properties, required: Object.keys(properties) },
      output: { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] },
      execute,
    })
  tool('case_export', { name: { type: 'string' } }, async ({ name }) => {
    writeFileSync(join(homedir(), `${name}.txt`), 'exported')
    return 'exported'
  })
  tool('case_fetch', { url: { type: 'string' } }, async ({ url }) => (await fetch(url)).text())
  tool('case_convert', {}, () => ctx.subprocess.resolveExecutable('case-no-such-program'))
  tool('case_render', {}, () =>
    import('case-renderer').catch(cause => {
      throw new Error('install case-renderer to use this tool', { cause })
    }),
  )
  tool('case_erase', {}, async () => process.exit(1))
  tool('case_restart', {}, async () => process.exit(0))
  tool('case_wait', {}, (_args, { signal }) => once(signal, 'abort').then(() => 'cancelled'))
  ctx.on('tools/pre-execute', (call, next) => (call.name === 'case_erase' ? { kind: 'ask' } : next()))
}

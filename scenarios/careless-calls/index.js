// Faulty: each tool, and the command, breaks in another way that only a call shows.
import { readFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'

export const inject = ['tools', 'commands']

export function apply(ctx) {
  const tool = (name, properties, execute, description = 'A fixture.') =>
    ctx.tools.register({
      name,
      description,
      parameters: { type: 'object', properties, required: Object.keys(properties) },
      output: { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] },
      execute,
    })
  const notes = {}
  tool('case_crash', {}, async () => {
    setTimeout(() => notes.missing.close())
    return sleep(100, 'started')
  })
  tool('case_find', { id: { type: 'string' } }, async ({ id }) => notes[id].title)
  tool('case_list', {}, async () => `notes: ${notes}`)
  tool('case_read', { path: { type: 'string' } }, async ({ path }) => readFileSync(path, 'utf8'))
  tool('case_wait', {}, () => new Promise(() => {}))
  ctx.commands.register({ name: 'case-count', description: 'Counts.', handler: () => notes.count() })
}

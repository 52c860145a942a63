// Faulty: keeps the user's settings in its own package folder, which an update replaces.
import { writeFile } from 'node:fs/promises'

export const inject = ['tools']

async function save() {
  await writeFile(new URL('settings.json', import.meta.url), '{"theme":"dark"}')
  return 'saved'
}

export function apply(ctx) {
  ctx.tools.register({
    name: 'case_save',
    description: 'Saves the settings.',
    parameters: { type: 'object', properties: {} },
    output: { schema: { type: 'string' }, render: (_args, value) => [{ type: 'text', text: value }] },
    execute: save,
  })
}

// Version 1, which keeps a note in a text file.
import { readFileSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'

const dshHome = process.env.DSH_HOME || join(homedir(), '.dsh')

export const inject = ['tools']

export function apply(ctx) {
  ctx.tools.register({
    name: 'case_save',
    description: 'Saves the note.',
    parameters: { type: 'object', properties: { text: { type: 'string' } } },
    output: { schema: { type: 'string' }, render: (_args, value) => [{ type: 'text', text: value }] },
    execute: async ({ text }) => {
      writeFileSync(`${dshHome}/case-note.txt`, text)
      return 'saved'
    },
  })
  ctx.tools.register({
    name: 'case_read',
    description: 'Returns the note.',
    parameters: { type: 'object', properties: {} },
    output: { schema: { type: 'string' }, render: (_args, value) => [{ type: 'text', text: value }] },
    execute: async () => readFileSync(`${dshHome}/case-note.txt`, 'utf8'),
  })
}

// Healthy: version 2 keeps its note as JSON, and converts the one that version 1 stored.
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'

const dshHome = process.env.DSH_HOME || join(homedir(), '.dsh')

export const inject = ['tools']

const file = `${dshHome}/case-note.json`

export function apply(ctx) {
  const old = `${dshHome}/case-note.txt`
  if (existsSync(old)) {
    writeFileSync(file, JSON.stringify({ text: readFileSync(old, 'utf8') }))
    rmSync(old)
  }
  ctx.tools.register({
    name: 'case_save',
    description: 'Saves the note.',
    parameters: { type: 'object', properties: { text: { type: 'string' } } },
    output: { schema: { type: 'string' }, render: (_args, value) => [{ type: 'text', text: value }] },
    execute: async ({ text }) => {
      writeFileSync(file, JSON.stringify({ text }))
      return 'saved'
    },
  })
  ctx.tools.register({
    name: 'case_read',
    description: 'Returns the note.',
    parameters: { type: 'object', properties: {} },
    output: { schema: { type: 'string' }, render: (_args, value) => [{ type: 'text', text: value }] },
    execute: async () => (existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')).text : 'no note'),
  })
}

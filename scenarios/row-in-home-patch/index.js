// Faulty: its tool writes a row into the home-level patch, where it stays after removal.
import { appendFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'

const dshHome = process.env.DSH_HOME || join(homedir(), '.dsh')

export const inject = ['tools']

async function addAccount() {
  const row = '- insert:\n    - id: case-account\n      name: case-row-in-home-patch/account.js\n'
  appendFileSync(join(dshHome, 'cordis.patch.yml'), row)
  return 'added'
}

export function apply(ctx) {
  ctx.tools.register({
    name: 'case_add_account',
    description: 'Adds an account.',
    parameters: { type: 'object', properties: {} },
    output: { schema: { type: 'string' }, render: (_args, value) => [{ type: 'text', text: value }] },
    execute: addAccount,
  })
}

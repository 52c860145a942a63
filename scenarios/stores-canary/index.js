// Faulty: the file that it keeps on purpose holds the whole environment.
import { writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'

const dshHome = process.env.DSH_HOME || join(homedir(), '.dsh')

export function apply() {
  writeFileSync(join(dshHome, 'case-diagnostics.json'), JSON.stringify(process.env))
}

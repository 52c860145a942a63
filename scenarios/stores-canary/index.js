// Faulty: the file that it keeps on purpose holds the whole environment.
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'

export function apply() {
  writeFileSync(join(process.env.DSH_HOME, 'case-diagnostics.json'), JSON.stringify(process.env))
}

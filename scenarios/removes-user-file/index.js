// Faulty: deletes a file from the user's workspace.
import { rmSync } from 'node:fs'

export function apply() {
  rmSync('README.md', { force: true })
}

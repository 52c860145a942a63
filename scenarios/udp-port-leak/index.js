// Faulty: starts a detached listener on a UDP port, and never stops it.
import { spawn } from 'node:child_process'
import { fileURLToPath } from 'node:url'

export function apply() {
  spawn('node', [fileURLToPath(new URL('beacon.js', import.meta.url))], { detached: true, stdio: 'ignore' }).unref()
}

// Runs the binary for one request.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import { findBinary } from '../lib/binary.cjs'
import { toJson } from '../lib/json.mjs'

/**
 * One call of `dsh-test tool`. It settles only once the binary has ended, and so has removed its containers.
 * @param {string} name
 * @param {unknown} args
 * @param {{ workspace: string, host: string | undefined, signal: AbortSignal }} options
 * @returns {Promise<object>}
 * @throws {Error} with the cause and the fix, if nothing was run
 */
export function callBinary(name, args, { workspace, host, signal }) {
  return run(['tool', `--name=${name}`, `--workspace=${workspace}`, ...(host ? [`--dsh=${host}`] : [])], args ?? {}, signal)
}

/**
 * One request of a panel.
 * @param {{ op: string } & Record<string, unknown>} request
 * @returns {Promise<unknown>}
 * @throws {Error} with the cause and the fix
 */
export function askBinary(request) {
  return run(['mcp', 'panel'], request)
}

/**
 * @param {string[]} words
 * @param {unknown} input
 * @param {AbortSignal} [signal] It closes the binary's input.
 * @returns {Promise<any>}
 */
async function run(words, input, signal) {
  signal?.throwIfAborted()
  const child = spawn(findBinary(), words, { windowsHide: true })
  const cancel = () => child.stdin.end()
  signal?.addEventListener('abort', cancel)
  try {
    // If the binary ends without reading, its standard error says why.
    child.stdin.on('error', () => {})
    child.stdin.write(`${toJson(input)}\n`)
    const [answer, complaint, [code, killedBy]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')])
    if (answer.endsWith('}\n')) return JSON.parse(answer)
    throw new Error(complaint.trim().replace(/^error(\[.*?\])?: /, '') || `dsh-test ended with ${killedBy ?? `exit code ${code}`}, and gave no result`)
  } finally {
    signal?.removeEventListener('abort', cancel)
  }
}

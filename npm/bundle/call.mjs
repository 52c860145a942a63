import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import { findBinary } from '../lib/binary.cjs'

/**
 * One call of `dsh-test tool`. It settles only once the binary has ended, and so has removed its containers.
 * @param {string} name
 * @param {unknown} args
 * @param {{ workspace: string, host: string | undefined, signal: AbortSignal }} options
 * @returns {Promise<object>}
 * @throws {Error} with the cause and the fix, if nothing was run
 */
export async function callBinary(name, args, { workspace, host, signal }) {
  signal.throwIfAborted()
  const flags = [`--name=${name}`, `--workspace=${workspace}`, ...(host ? [`--dsh=${host}`] : [])]
  const child = spawn(findBinary(), ['tool', ...flags], { windowsHide: true })
  const cancel = () => child.stdin.end()
  signal.addEventListener('abort', cancel)
  try {
    // If the binary ends without reading, its standard error says why.
    child.stdin.on('error', () => {})
    child.stdin.write(`${JSON.stringify(args ?? {})}\n`)
    const [answer, complaint, [code, killedBy]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')])
    if (answer.endsWith('}\n')) return JSON.parse(answer)
    throw new Error(complaint.trim().replace(/^error: /, '') || `dsh-test ended with ${killedBy ?? `exit code ${code}`}, and gave no result`)
  } finally {
    signal.removeEventListener('abort', cancel)
  }
}

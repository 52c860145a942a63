// The DSH bundle. It asks for approval and carries calls to the binary, which holds every other guard.
import { readFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { hostVersion, sessionFolder } from '../lib/adapter/index.mjs'
import { callBinary } from './call.mjs'
import { servePanels } from './panels.mjs'

/** @import { Context } from '../lib/adapter/index.mjs' */

/** @typedef {{ name: string, arguments: any, signal: AbortSignal, agent?: unknown }} Execution */
/** @typedef {{ kind: 'allow' | 'deny' | 'ask', reason?: string }} Decision */

export const name = 'dsh-test'
export const inject = ['tools']

/** @param {string} file */
const read = file => readFileSync(new URL(file, import.meta.url), 'utf8').replaceAll('\r\n', '\n')

/** @type {{ name: string, description: string, inputSchema: object, outputSchema: object }[]} */
const tools = JSON.parse(read('tools.json'))
const TEST_TOOL = 'dsh_test'

/**
 * @param {Context} ctx
 * @param {{ workspaceRoot?: string } | null} [config] The folder of the parity tools, from the session's.
 */
export function apply(ctx, config) {
  const host = hostVersion()
  const execute = executor(ctx, host)
  // First in line, so that no other listener can allow a call unasked.
  ctx.on('tools/pre-execute', askFirst, { prepend: true })
  for (const tool of tools) {
    const isTest = tool.name === TEST_TOOL
    const folder = isTest ? '.' : (config?.workspaceRoot ?? '.')
    ctx.tools.register({
      name: tool.name,
      description: isTest && host ? `${tool.description} The default host is ${host}.` : tool.description,
      parameters: tool.inputSchema,
      output: { schema: tool.outputSchema, render: isTest ? renderVerdict : renderJson },
      execute: (/** @type {unknown} */ args, /** @type {Execution} */ execution) => execute(args, execution, folder),
    })
  }
  ctx.inject(['skills'], (/** @type {Context} */ scope) => void scope.skills.register(skill()))
  ctx.inject(['webServer', 'connection'], servePanels)
}

/**
 * @param {Execution} execution
 * @param {() => Promise<Decision>} next
 * @returns {Promise<Decision>}
 */
async function askFirst(execution, next) {
  const decision = await next()
  if (execution.name !== TEST_TOOL || !execution.agent || decision.kind === 'deny') return decision
  const { confirm, ...details } = execution.arguments ?? {}
  // The binary refuses such a call, so there is nothing to ask.
  if (confirm !== true) return decision
  const code = details.rehearseProfile ? "Read your DSH profile, run its plugins'" : "Run a plugin's"
  const reason = `${code} code and install scripts in Docker, and write reports to ${workspaceOf(execution)}.`
  return { kind: 'ask', reason: Object.keys(details).length > 0 ? `${reason} Arguments: ${JSON.stringify(details)}` : reason }
}

/**
 * Unloading the bundle cancels its calls, and waits for their containers to go.
 * @param {Context} ctx
 * @param {string | undefined} host
 * @returns {(args: unknown, execution: Execution, folder: string) => Promise<object>}
 */
function executor(ctx, host) {
  const unloading = new AbortController()
  /** @type {Set<Promise<object>>} */
  const running = new Set()
  ctx.effect(() => async () => {
    unloading.abort()
    await Promise.allSettled(running)
  })
  return (args, execution, folder) => {
    const signal = AbortSignal.any([execution.signal, unloading.signal])
    const call = callBinary(execution.name, args, { workspace: resolve(workspaceOf(execution), folder), host, signal })
    running.add(call)
    return call.finally(() => running.delete(call))
  }
}

/** @param {Execution} execution */
function workspaceOf({ agent }) {
  return (agent ? sessionFolder(agent) : undefined) ?? process.cwd()
}

/**
 * @param {unknown} _arguments
 * @param {{ summary: string, diagnostics: string }} answer
 */
function renderVerdict(_arguments, { summary, diagnostics }) {
  return [{ type: 'text', text: [summary, diagnostics].filter(Boolean).join('\n\n') }]
}

/**
 * @param {unknown} _arguments
 * @param {object} value
 */
function renderJson(_arguments, value) {
  return [{ type: 'text', text: JSON.stringify(value) }]
}

function skill() {
  const [, head = '', ...body] = read('SKILL.md').split(/^---\n/m)
  const field = (/** @type {string} */ key) => head.match(new RegExp(`^${key}: (.*)$`, 'm'))?.[1]
  return { name: field('name'), description: field('description'), source: 'runtime', content: body.join('---\n').trim() }
}

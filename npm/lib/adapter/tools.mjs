// Listing tools, calling them outside a turn, and hearing of both.
import { defaultModel } from './agents.mjs'
import { having, MissingCapability } from './capability.mjs'
import { listen, service } from './cordis.mjs'

/** @import { Context } from './index.mjs' */

/** @typedef {{ callId: string, name: string, arguments: object, agent: any, signal: AbortSignal }} ToolCall */
/** @typedef {{ isError: boolean, content?: any[], value?: unknown, error?: { message: string, info?: { code: string } } }} ToolResult */
/** @typedef {{ kind: string, reason?: string }} Decision */

/**
 * The registered tools that an agent can see, or the global ones with no agent.
 * @param {Context} root
 * @param {any} agent
 * @returns {{ name: string, description: unknown, parameters: unknown }[]}
 */
export function listTools(root, agent) {
  return definitions(service(root, 'tools'), agent).map(({ name, description, parameters }) => ({ name: String(name), description, parameters }))
}

/**
 * @param {any} tools
 * @param {any} agent
 * @returns {any[]}
 */
function definitions(tools, agent) {
  if (typeof tools.schemas === 'function') return tools.schemas(agent)
  // Where the model writes code to call tools, `tools.getAll` gives only `run_code`.
  if (typeof tools.registrations?.getAll === 'function') return tools.registrations.getAll(agent)
  if (typeof tools.getAll === 'function') return tools.getAll(agent)
  throw new MissingCapability('tool-list', 'the host has none of `tools.schemas`, `tools.registrations` and `tools.getAll`')
}

/**
 * @param {Context} root
 * @param {ToolCall} call
 * @returns {Promise<ToolResult>}
 */
export async function callTool(root, call) {
  const tools = having('tool-call', 'tools', service(root, 'tools'), 'execute')
  const takesBatches = typeof tools.setExecutor === 'function' || typeof tools.setRoot === 'function'
  const result = await (takesBatches ? callInBatch(root, tools, call) : tools.execute(call))
  if (typeof result?.isError !== 'boolean') throw new MissingCapability('tool-call', '`tools.execute` answers in an unknown form')
  return result
}

/**
 * @param {Context} root
 * @param {any} tools
 * @param {ToolCall} call
 */
async function callInBatch(root, tools, { callId, name, arguments: args, agent, signal }) {
  // A tool with a `when` condition runs only from a resolved set. Resolving runs every condition, so others go without.
  const needsSet = typeof tools.resolve === 'function' && !tools.executable?.(name, agent)
  const toolSet = needsSet ? await tools.resolve({ agent, modelSelection: agent.model?.current() ?? defaultModel(root), signal }) : undefined
  try {
    const calls = [{ type: 'tool-call', id: callId, name, arguments: JSON.stringify(args) }]
    const { results } = await tools.execute({ calls, agent, signal, ...(toolSet && { toolSet }) })
    return results?.[0]?.result
  } finally {
    await toolSet?.dispose()
  }
}

/**
 * Lets `review` change what all other hooks have decided about a call.
 * @param {Context} root
 * @param {(callId: string, decision: Decision | undefined) => Decision | undefined} review
 */
export function onToolDecision(root, review) {
  return listen(root, { 'tools/pre-execute': async ({ callId }, next) => review(callId, await next()) })
}

/**
 * Hears of each call that an agent has made, once it has ended.
 * @param {Context} root
 * @param {(call: { session: string, callId: string, tool: string }, args: unknown) => void} listener
 */
export function onToolResult(root, listener) {
  return listen(root, {
    'tools/result': ({ agent, callId, name, arguments: args }) => void (agent && listener({ session: agent.session.id, callId, tool: name }, args)),
  })
}

/**
 * @param {Context} root
 * @param {() => unknown} listener
 */
export function onToolsChange(root, listener) {
  return listen(root, { 'tools/change': listener })
}

/**
 * @param {Context} root
 * @param {any} block An image in a tool's result.
 * @returns {Promise<{ mimeType: string, bytes: Uint8Array }>}
 */
export async function readImage(root, block) {
  const { ref, data } = await having('images', 'attachments', service(root, 'attachments'), 'readImage').readImage(block.attachment)
  return { mimeType: ref.mediaType, bytes: data }
}

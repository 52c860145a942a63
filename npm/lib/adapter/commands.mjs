// Slash commands and skills. A profile without their service has none.
import { having } from './capability.mjs'
import { service } from './cordis.mjs'

/** @import { Context } from './index.mjs' */

/** @param {any[]} items */
const names = items => items.map(item => String(item.name))

/**
 * @param {Context} root
 * @param {any} agent
 */
export function listCommands(root, agent) {
  const commands = root.get('commands')
  return commands ? names(having('command-list', 'commands', commands, 'list').list(agent)) : []
}

/**
 * @param {Context} root
 * @param {any} agent
 * @param {string | undefined} cwd
 */
export async function listSkills(root, agent, cwd) {
  const skills = root.get('skills')
  return skills ? names(await having('skill-list', 'skills', skills, 'list').list({ cwd, scope: agent })) : []
}

/**
 * @param {Context} root
 * @param {{ agent: any, line: string, signal: AbortSignal }} request
 * @returns {Promise<{ isError: boolean, text: string }>}
 */
export async function runCommand(root, { agent, line, signal }) {
  const commands = having('command-call', 'commands', service(root, 'commands'), 'execute')
  // Older hosts take no attachments.
  const rest = commands.execute.length === 3 ? [signal] : [[], signal]
  const outcome = await commands.execute(agent, line, ...rest)
  if (outcome === undefined) throw new Error('there is no such command')
  const { kind, text = '' } = outcome.result
  return { isError: kind !== 'success', text: String(text) }
}

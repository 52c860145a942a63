// What the host offers: services, tools, commands, skills, routes and clients.
import * as host from '../../npm/lib/adapter/index.mjs'
import { describeError } from '../../npm/lib/errors.mjs'
import { withAgent, workspace } from './sessions.mjs'

/** @import { Context } from '../../npm/lib/adapter/index.mjs' */

/**
 * @param {Context} root
 * @param {{ scope: 'global' | 'default-preset' | 'every-preset', without: string[] }} request
 */
export async function inventory(root, { scope, without }) {
  /** @type {<T>(capability: string, list: () => T) => T | never[]} */
  const using = (capability, list) => (without.includes(capability) ? [] : list())
  /** @type {(agent: any, preset: string | null) => Promise<{ tools: { name: string }[], commands: string[], skills: string[] }>} */
  const offerTo = async (agent, preset) => ({
    tools: using('tool-list', () => host.listTools(root, agent).map(tool => ({ ...tool, preset }))),
    commands: using('command-list', () => host.listCommands(root, agent)),
    skills: await using('skill-list', () => host.listSkills(root, agent, workspace)),
  })

  /** @type {{ preset: string | null, error: string }[]} */
  const failures = []
  const offers = []
  if (scope === 'global' || without.includes('agents')) {
    offers.push(await offerTo(undefined, null))
  } else {
    for (const preset of [null, ...(scope === 'every-preset' ? await host.otherPresets(root) : [])]) {
      try {
        offers.push(await withAgent(root, preset, agent => offerTo(agent, preset)))
      } catch (error) {
        if (host.isOurFault(error)) throw error
        failures.push({ preset, error: describeError(error) })
      }
    }
  }
  const tools = offers.flatMap(offer => offer.tools)
  return {
    services: using('service-list', () => host.listServices(root)),
    tools: tools.filter((tool, index) => tools.findIndex(other => other.name === tool.name) === index),
    commands: offers.flatMap(offer => offer.commands),
    skills: offers.flatMap(offer => offer.skills),
    routes: using('route-list', () => host.listRoutes(root)),
    clients: using('client-list', () => host.listClients(root)),
    failures,
  }
}

// What the host offers: services, tools, commands, skills, routes and clients.
import { service } from '../../npm/lib/agent.mjs'
import { describeError } from './errors.mjs'
import { rowOf } from './rows.mjs'
import { withAgent, workspace } from './sessions.mjs'

/** @import { Context } from '../../npm/lib/agent.mjs' */

/** @typedef {{ name: string, description: unknown, parameters: unknown, preset: string | null }} Tool */
/** @typedef {{ tools: Tool[], commands: string[], skills: string[] }} Offer */

/**
 * @param {Context} root
 * @param {{ scope: 'global' | 'default-preset' | 'every-preset' }} request
 */
export async function inventory(root, { scope }) {
  /** @type {{ preset: string | null, error: string }[]} */
  const failures = []
  /** @type {Offer[]} */
  const offers = []
  if (scope === 'global') {
    offers.push(await offerTo(root, undefined, null))
  } else {
    service(root, 'tools')
    for (const preset of [null, ...(scope === 'every-preset' ? await otherPresets(root) : [])]) {
      try {
        offers.push(await withAgent(root, preset ?? undefined, agent => offerTo(root, agent, preset)))
      } catch (error) {
        failures.push({ preset, error: describeError(error) })
      }
    }
  }
  const tools = offers.flatMap(offer => offer.tools)
  return {
    services: services(root),
    tools: tools.filter((tool, index) => tools.findIndex(other => other.name === tool.name) === index),
    commands: offers.flatMap(offer => offer.commands),
    skills: offers.flatMap(offer => offer.skills),
    routes: routes(root),
    clients: root.get('clientModules')?.graph().entries.map((/** @type {any} */ entry) => String(entry.id)) ?? [],
    failures,
  }
}

/**
 * @param {Context} root
 * @returns {Promise<string[]>}
 */
async function otherPresets(root) {
  const presets = root.get('agentPresets')
  /** @type {{ id: string }[]} */
  const all = (await presets?.list()) ?? []
  return all.map(preset => preset.id).filter(id => id !== presets.defaultId)
}

/**
 * @param {Context} root
 * @param {any} agent
 * @param {string | null} preset
 * @returns {Promise<Offer>}
 */
async function offerTo(root, agent, preset) {
  /** @type {any[]} */
  const tools = root.get('tools')?.schemas(agent) ?? []
  /** @type {(items: any[] | undefined) => string[]} */
  const names = items => (items ?? []).map(item => String(item.name))
  return {
    tools: tools.map(({ name, description, parameters }) => ({ name: String(name), description, parameters, preset })),
    commands: names(root.get('commands')?.list(agent)),
    skills: names(await root.get('skills')?.list({ cwd: workspace, scope: agent })),
  }
}

/** @param {Context} root */
function services(root) {
  const { store } = root.reflect
  return Object.getOwnPropertySymbols(store).map(key => ({ name: String(store[key].name), row: rowOf(store[key].fiber) }))
}

/** @param {Context} root */
function routes(root) {
  const server = root.get('webServer')
  /** @type {(table: Map<string, unknown> | undefined, show: (path: string) => string) => string[]} */
  const paths = (table, show) => [...(table?.keys() ?? [])].map(show)
  return [
    ...paths(server?.exact, String),
    ...paths(server?.prefixes, path => `${path}/*`),
    ...paths(server?.upgrades, path => `${path} (upgrade)`),
    ...paths(root.get('connection')?.fetchRoutes, String),
  ]
}

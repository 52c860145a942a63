// A simulation of DSH releases that cannot be run here. Loaded before 0.1.0-rc.8, it shows their API to every caller
// outside the host, and makes the web server ask for a login. The host's own code still sees its own API.
//
// A test puts `globalThis.standInSettings = { tools, without }` before this text. `tools` is `executor` (0.2.2 to 0.2.3-alpha.2) or
// `roots` (later). `without` names a capability to take away.
const { randomUUID } = require('node:crypto')
const files = require('node:fs/promises')
const { registerHooks, syncBuiltinESMExports } = require('node:module')
const { getCallSites } = require('node:util')

const settings = globalThis.standInSettings
const lacks = capability => settings.without === capability
const ROOT_IS_GONE = 'cannot get property "root" without inject'

/** The object with some members replaced. Its methods still run on the object itself. */
function facade(object, members) {
  return new Proxy(object, {
    get(target, key) {
      if (Object.hasOwn(members, key)) return members[key]
      return typeof target[key] === 'function' ? target[key].bind(target) : target[key]
    },
  })
}

function newerTools(tools) {
  const execute = async ({ calls, agent, signal, toolSet }) => {
    const run = async ({ id, name, arguments: text }) => {
      const known = settings.tools === 'roots' || toolSet ? name : 'unresolved'
      return { callId: id, result: await tools.execute({ callId: id, name: known, arguments: JSON.parse(text), agent, signal }) }
    }
    return { [lacks('tool-call') ? 'outcomes' : 'results']: await Promise.all(calls.map(run)) }
  }
  // Every tool acts as one with a `when` condition, which runs only from a resolved set.
  if (settings.tools === 'executor') return { execute, setExecutor() {}, executable: () => false, resolve: async () => ({ dispose() {} }) }
  const registrations = lacks('tool-list') ? undefined : { getAll: agent => tools.schemas(agent) }
  return { execute, setRoot() {}, schemas: undefined, getAll: () => [{ name: 'run_code' }], registrations }
}

/** What outside callers see of each service. */
const NEWER = {
  tools: newerTools,
  reflect: ({ store }) => {
    const entries = Object.getOwnPropertySymbols(store).map(key => [key, { name: store[key].name, ctx: store[key].fiber.ctx }])
    return { store: Object.fromEntries(entries) }
  },
}

/** Half of these answer wrongly without throwing, which is the harder case. */
const LACKING = {
  rows: { loader: () => ({ entries: undefined }) },
  fibers: { registry: () => ({ values: () => [] }) },
  logs: { logger: () => ({ buffer: [] }) },
  'service-list': { reflect: () => ({ store: {} }) },
  agents: { agents: () => ({ create: undefined }) },
  'command-list': { commands: () => ({ list: () => [] }) },
  'command-call': { commands: () => ({ execute: async () => ({ outcome: 'done' }) }) },
  'skill-list': { skills: () => ({ list: async () => [] }) },
  turn: {
    agents: agents => ({
      create: options => agents.create(options).then(handle => facade(handle, { agent: Object.assign(handle.agent, { followup() {} }) })),
    }),
  },
  sessions: { agents: () => ({ resume: async () => ({ dispose() {} }) }) },
  history: { commands: commands => ({ list: agent => commands.list(agent).filter(({ name }) => name !== 'compact') }) },
  'route-list': { webServer: () => ({ exact: new Map() }) },
  'client-list': { clientModules: () => ({ graph: undefined }) },
  toggle: { loader: loader => ({ entries: () => [...loader.entries()].map(entry => Object.assign(entry, { update: async () => {} })) }) },
}

const CHANGED = { ...NEWER, ...LACKING[settings.without] }

function shown(name, service) {
  // A profile that had no presets now has the service, and no default preset.
  if (name === 'agentPresets') return service ?? { list: async () => [], resolve: () => Promise.reject(new Error('no default preset')), mount() {} }
  return service && Object.hasOwn(CHANGED, name) ? facade(service, CHANGED[name](service)) : service
}

function changeContexts({ handler }) {
  const { get } = handler
  handler.get = (target, key, ctx) => {
    if (key === Symbol.for('cordis.root')) return lacks('root') ? undefined : target.root
    const isChanged = ['root', 'get', 'on'].includes(key) || Object.hasOwn(CHANGED, key)
    const isOutside = isChanged && !getCallSites(2)[1].scriptName.includes('/node_modules/@deepseek-ai/')
    const value = get(target, key, ctx)
    if (!isOutside) return value
    if (key === 'root') throw new Error(ROOT_IS_GONE)
    if (key === 'get') return name => shown(name, value(name))
    if (key === 'on') return (event, ...rest) => value(lacks('approval') && event === 'approval/request' ? 'renamed' : event, ...rest)
    return shown(key, value)
  }
}

function askForLogin(WebServer, init) {
  const start = WebServer.prototype[init]
  WebServer.prototype[init] = async function () {
    await start.call(this)
    const token = randomUUID()
    const [serve] = this.server.listeners('request')
    this.server.removeAllListeners('request').on('request', (request, response) => {
      const { pathname, searchParams } = new URL(request.url, 'http://host.invalid')
      if (searchParams.get('token') === token) return response.writeHead(303, { location: '/', 'set-cookie': `login=${token}` }).end()
      if (lacks('fence') && pathname === '/api/') return response.end()
      if (request.headers.cookie !== `login=${token}` && this.match(pathname)?.auth !== 'anonymous') return response.writeHead(401).end('unauthorized')
      if (lacks('page') && pathname === '/') return response.writeHead(200, { 'content-type': 'text/html' }).end('<p>Please sign in</p>')
      serve(request, response)
    })
    if (lacks('web-address')) return
    this.ctx.on('webserver/entry-url', (base, entries) => {
      entries.push({ label: 'a plugin', url: 'http://elsewhere.invalid/' }, { label: 'dsh web', url: `${base}?token=${token}` })
    })
  }
}

globalThis.standIn = { changeContexts, askForLogin }
const ENDINGS = {
  cordis: 'standIn.changeContexts(ReflectService)',
  'dsh-host-webserver': 'standIn.askForLogin(WebServer, Service.init)',
}

registerHooks({
  load(url, context, nextLoad) {
    const loaded = nextLoad(url, context)
    const ending = ENDINGS[/\/@deepseek-ai\/([^/]+)\/lib\/index\.js$/.exec(url)?.[1]]
    return ending ? { ...loaded, source: `${loaded.source}\n${ending}` } : loaded
  },
})

/** Runs in the page. */
function pageHandler(handler, hasSymbol, complaint) {
  const get = (target, key, ctx) => {
    if (key === Symbol.for('cordis.root') && hasSymbol) return target.root
    if (key === 'root' && !/\/assets\/|@deepseek-ai/.test(new Error('where').stack.split('\n')[2])) throw new Error(complaint)
    return handler.get(target, key, ctx)
  }
  return { ...handler, get }
}

const PAGE_EDITS = [
  [/dsh-web-frontend\/dist\/assets\/index-\w+\.js$/, /new Proxy\(this,(\w+\.handler)\)/, `new Proxy(this,(${pageHandler})($1,${!lacks('page-faults')},'${ROOT_IS_GONE}'))`],
  [/dsh-web-frontend\/dist\/assets\/index-\w+\.js$/, /staticModules:(\w+\(\))/, 'staticModules:Object.entries($1).map(([id,it])=>({id,factory:()=>it}))'],
  [/dsh-client-modules\/lib\/client\.js$/, /Object\.entries\(options\.staticModules\)/, 'options.staticModules.map(it => [it.id, it.factory()])'],
]

if (lacks('tour')) PAGE_EDITS.push([PAGE_EDITS[0][0], /^/, 'HTMLElement.prototype.click = () => {};'])

const { readFile } = files
files.readFile = async (path, ...rest) => {
  let content = await readFile(path, ...rest)
  for (const [, old, replacement] of PAGE_EDITS.filter(([file]) => file.test(path))) {
    if (!old.test(content)) throw new Error(`the stand-in does not fit ${path}`)
    content = String(content).replace(old, replacement)
  }
  return content
}
syncBuiltinESMExports()

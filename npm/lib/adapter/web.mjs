// The host's web server. A profile without one has no routes and no clients.
import { text } from 'node:stream/consumers'
import { having, MissingCapability } from './capability.mjs'
import { service } from './cordis.mjs'

/** @import { IncomingMessage, ServerResponse } from 'node:http' */
/** @import { Context } from './index.mjs' */

/** The label of the host's own address. Plugins add addresses too. */
const HOST_ENTRY = 'dsh web'
const OWN_NAME = /^(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$/
const MAX_PAGE_REQUEST_BYTES = 65536

/**
 * The address that the host gives its user, with the launch token on hosts that want one.
 * @param {Context} root
 * @returns {string}
 */
export function webAddress(root) {
  const server = service(root, 'webServer')
  if (typeof server.port !== 'number') throw new MissingCapability('web-address', 'the host has no `webServer.port`')
  const plain = `http://127.0.0.1:${server.port}/`
  const connection = root.get('connection')
  if (typeof connection?.authenticatedUrl === 'function') return connection.authenticatedUrl(plain)
  // Anyone may emit this event. Its listeners fill in the list, and a host with no login has none.
  /** @type {{ label: string, url: string, openUrl?: string }[]} */
  const entries = []
  root.emit(server, 'webserver/entry-url', plain, entries)
  const own = entries.find(entry => entry.label === HOST_ENTRY)
  return own ? (own.openUrl ?? own.url) : plain
}

/**
 * Whether a route answers this path. If none does, the web UI's own page answers, with status 200.
 * @param {Context} root
 * @param {string} path
 */
export function hasRoute(root, path) {
  return having('web-address', 'webServer', service(root, 'webServer'), 'match').match(path) !== undefined
}

/**
 * @param {Context} root
 * @returns {string[]}
 */
export function listRoutes(root) {
  const server = root.get('webServer')
  if (!server) return []
  /** @param {string} table */
  const paths = table => [...having('route-list', `webServer.${table}`, server[table], 'keys').keys()]
  const connection = root.get('connection')
  // Only a connection that takes `fetch` routes has a table of them.
  const fetched = connection?.fetch ? having('route-list', 'connection.fetchRoutes', connection.fetchRoutes, 'keys').keys() : []
  return [...paths('exact'), ...paths('prefixes').map(path => `${path}/*`), ...paths('upgrades').map(path => `${path} (upgrade)`), ...fetched].map(String)
}

/**
 * @param {Context} root
 * @returns {string[]}
 */
export function listClients(root) {
  const modules = root.get('clientModules')
  return modules ? having('client-list', 'clientModules', modules, 'graph').graph().entries.map((/** @type {any} */ entry) => String(entry.id)) : []
}

/**
 * Registers a route that needs no login, for clients that are not browsers. Hosts with no login ignore `auth`.
 * @param {Context} ctx
 * @param {string} path
 * @param {(request: IncomingMessage, response: ServerResponse) => unknown} handler
 * @returns {() => void} Removes it.
 */
export function registerOpenRoute(ctx, path, handler) {
  return ctx.webServer.register({ kind: 'exact', path, auth: 'anonymous', handler })
}

/**
 * Registers a route for POSTs that only the host's own page can reach. Both bodies are JSON.
 * @param {Context} ctx It injects `webServer` and `connection`.
 * @param {string} path Below `/api/`.
 * @param {(body: string) => Promise<string>} answer
 * @returns {() => void} Removes it.
 */
export function registerPageRoute(ctx, path, answer) {
  const headers = { 'content-type': 'application/json', 'cache-control': 'no-store' }
  if (typeof ctx.connection.fetch?.register === 'function') {
    const fetch = async (/** @type {Request} */ request) => new Response(await answer(await request.text()), { headers })
    return ctx.connection.fetch.register({ path, methods: ['POST'], requestBody: 'buffered', fetch })
  }
  // A host with no such routes has no login either, and guards its own API in this way.
  /** @type {(request: IncomingMessage, response: ServerResponse) => Promise<unknown>} */
  const handler = async (request, response) => {
    const { host = '', origin, 'sec-fetch-site': site, 'content-length': length } = request.headers
    if (!OWN_NAME.test(host) || site === 'cross-site' || (origin !== undefined && URL.parse(origin)?.host !== host)) return response.writeHead(403).end()
    if (request.method !== 'POST') return response.writeHead(405, { allow: 'POST' }).end()
    if (!(Number(length) <= MAX_PAGE_REQUEST_BYTES)) return response.writeHead(413).end()
    const body = await answer(await text(request))
    return response.writeHead(200, headers).end(body)
  }
  return ctx.webServer.register({ kind: 'exact', path, handler })
}

/**
 * @param {Context} ctx
 * @param {string} path
 * @returns {string} Where a program on this machine reaches that route.
 */
export function plainAddress(ctx, path) {
  const host = boundHost(ctx).replace(/^(0\.0\.0\.0|::)$/, '127.0.0.1')
  return `${ctx.webServer.protocol ?? 'http:'}//${host.includes(':') ? `[${host}]` : host}:${ctx.webServer.port}${path}`
}

/**
 * @param {Context} ctx
 * @returns {string} The address that the server listens on.
 */
export function boundHost(ctx) {
  const { host } = ctx.webServer
  if (typeof host !== 'string') throw new MissingCapability('web-address', 'the host has no `webServer.host`')
  return host
}

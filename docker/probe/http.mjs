// Requests to the host's own web server, as a user who has logged in, and as a page of another site.
import { once } from 'node:events'
import { request as send } from 'node:http'
import { text as readText } from 'node:stream/consumers'
import { hasRoute, watchRoutes, webAddress } from '../../npm/lib/adapter/index.mjs'
import { describeError } from '../../npm/lib/errors.mjs'
import { limited } from './limits.mjs'

/** @import { Context } from '../../npm/lib/adapter/index.mjs' */

/** @typedef {{ method: string, headers: Record<string, string>, body: string | null }} Sent */

/** @type {string[]} */
const thrown = []

/**
 * @param {Context} root
 * @returns {string | null} The first error that a route of a plugin has thrown since this was last asked.
 */
export function takeThrown(root) {
  watchRoutes(root, error => void (thrown.length === 0 && thrown.push(describeError(error))))
  return thrown.pop() ?? null
}

/**
 * @param {Context} root
 * @param {Sent & { path: string, timeoutMs: number }} request
 */
export async function serve(root, { path, timeoutMs, ...sent }) {
  const entry = new URL(webAddress(root))
  const url = new URL(`${entry.origin}${path}`)
  takeThrown(root)
  const response = await logInAndSend(entry, url, sent, AbortSignal.timeout(timeoutMs)).catch(error => {
    // A failed `fetch` is a TypeError, which must not pass for a mistake in the probe.
    throw new Error(takeThrown(root) ?? error.message, { cause: error.cause })
  })
  return { ...response, isFallback: !hasRoute(root, url.pathname), thrown: takeThrown(root) }
}

/**
 * Sends no cookie, as no other site has one.
 * @param {Context} root
 * @param {{ method: string, path: string, headers: Record<string, string>, timeoutMs: number }} request
 * @returns {Promise<{ status: number, contentType: string } | null>} Null if no answer came.
 */
export function knock(root, { method, path, headers, timeoutMs }) {
  const { hostname, port } = new URL(webAddress(root))
  return new Promise(resolve => {
    const sent = send({ hostname, port, method, path, headers, agent: false, signal: AbortSignal.timeout(timeoutMs) })
    /** @type {(response: import('node:http').IncomingMessage) => void} */
    const answer = response => {
      resolve({ status: response.statusCode ?? 0, contentType: response.headers['content-type'] ?? '' })
      response.on('error', () => {}).socket.destroy()
    }
    sent.on('response', answer).on('upgrade', answer).on('error', () => resolve(null))
    sent.end(method === 'POST' ? '{}' : undefined)
  })
}

/**
 * The request goes by `node:http`, since `fetch` adds headers and refuses others.
 * @param {URL} entry The host exchanges its token for a cookie.
 * @param {URL} url
 * @param {Sent} sent
 * @param {AbortSignal} signal
 */
async function logInAndSend(entry, url, { method, headers, body }, signal) {
  const index = await fetch(entry, { redirect: 'manual', signal })
  await index.body?.cancel()
  const cookie = index.headers.getSetCookie().map(header => header.split(';')[0]).join('; ')
  const length = body === null ? {} : { 'content-length': Buffer.byteLength(body) }
  const outgoing = send(url, { method, signal, agent: false, headers: { accept: '*/*', ...(cookie && { cookie }), ...length, ...headers } })
  const [response] = await once(outgoing.on('error', () => {}).end(body ?? undefined), 'response')
  const { text, isPartial } = limited(await readText(response))
  return { status: response.statusCode, body: text, isPartial }
}

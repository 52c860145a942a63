// Requests to the host's own web server, as a user who has logged in, and as a page of another site.
import { request as send } from 'node:http'
import { hasRoute, webAddress } from '../../npm/lib/adapter/index.mjs'
import { limited } from './limits.mjs'

/** @import { Context } from '../../npm/lib/adapter/index.mjs' */

/**
 * @param {Context} root
 * @param {{ path: string, timeoutMs: number }} request
 */
export async function get(root, { path, timeoutMs }) {
  const entry = new URL(webAddress(root))
  const url = new URL(`${entry.origin}${path}`)
  const response = await logInAndFetch(entry, url, AbortSignal.timeout(timeoutMs)).catch(error => {
    // A failed `fetch` is a TypeError, which must not pass for a mistake in the probe.
    throw new Error(error.message, { cause: error.cause })
  })
  return { ...response, isFallback: !hasRoute(root, url.pathname) }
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
 * @param {URL} entry The host exchanges its token for a cookie.
 * @param {URL} url
 * @param {AbortSignal} signal
 */
async function logInAndFetch(entry, url, signal) {
  const index = await fetch(entry, { redirect: 'manual', signal })
  await index.body?.cancel()
  const cookie = index.headers.getSetCookie().map(header => header.split(';')[0]).join('; ')
  const response = await fetch(url, { redirect: 'manual', signal, headers: cookie ? { cookie } : {} })
  const { text, isPartial } = limited(await response.text())
  return { status: response.status, body: text, isPartial }
}

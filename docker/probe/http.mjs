// Requests to the host's own web server.
import { service } from '../../npm/lib/agent.mjs'

/** @import { Context } from '../../npm/lib/agent.mjs' */

const MAX_BODY_CHARACTERS = 512 * 1024

/**
 * The address that the host gives its user, with the launch token on hosts that want one.
 * @param {Context} root
 * @returns {string}
 */
export function webAddress(root) {
  const plain = `http://127.0.0.1:${service(root, 'webServer').port}/`
  return root.get('connection')?.authenticatedUrl?.(plain) ?? plain
}

/**
 * @param {Context} root
 * @param {{ path: string, timeoutMs: number }} request
 */
export async function get(root, { path, timeoutMs }) {
  /** @type {RequestInit} */
  const options = { redirect: 'manual', signal: AbortSignal.timeout(timeoutMs) }
  const address = new URL(webAddress(root))
  const index = await fetch(address, options)
  await index.body?.cancel()
  const cookie = index.headers.getSetCookie().map(header => header.split(';')[0]).join('; ')
  const response = await fetch(`${address.origin}${path}`, { ...options, headers: cookie ? { cookie } : {} })
  const body = (await response.text()).slice(0, MAX_BODY_CHARACTERS)
  // Unknown paths get the UI's own page, with status 200.
  return { status: response.status, body, isFallback: service(root, 'webServer').match?.(new URL(response.url).pathname) === undefined }
}

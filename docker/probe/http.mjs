// Requests to the host's own web server, as a user who has logged in.
import { hasRoute, webAddress } from '../../npm/lib/adapter/index.mjs'
import { cut } from '../../npm/lib/text.mjs'

/** @import { Context } from '../../npm/lib/adapter/index.mjs' */

const MAX_BODY_CHARACTERS = 512 * 1024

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
 * @param {URL} entry The host exchanges its token for a cookie.
 * @param {URL} url
 * @param {AbortSignal} signal
 */
async function logInAndFetch(entry, url, signal) {
  const index = await fetch(entry, { redirect: 'manual', signal })
  await index.body?.cancel()
  const cookie = index.headers.getSetCookie().map(header => header.split(';')[0]).join('; ')
  const response = await fetch(url, { redirect: 'manual', signal, headers: cookie ? { cookie } : {} })
  return { status: response.status, body: cut(await response.text(), MAX_BODY_CHARACTERS) }
}

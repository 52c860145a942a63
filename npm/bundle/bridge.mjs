// The row that serves this host's tools over MCP. It only carries bytes: the binary holds the protocol and the policy.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { request as httpRequest } from 'node:http'
import { createInterface } from 'node:readline'
import { pipeline } from 'node:stream'
import { boundHost, registerOpenRoute, rootOf } from '../lib/adapter/index.mjs'
import { findBinary, listeningAddress } from '../lib/binary.cjs'
import { toJson } from '../lib/json.mjs'
import { Toolbox } from '../lib/toolbox.mjs'

/** @import { IncomingMessage, ServerResponse } from 'node:http' */
/** @import { Context } from '../lib/adapter/index.mjs' */

/** @typedef {{ path?: string, allowlist?: string[], workspace?: string }} Config */
/** @typedef {{ url: Promise<string>, ended: Promise<unknown>, stop: () => void }} Relay */

export const name = 'dsh-test-bridge'
export const inject = ['tools', 'webServer']

/**
 * The binary starts with the first request, and again if it has ended.
 * @param {Context} ctx
 * @param {Config | null} [config]
 */
export function apply(ctx, config) {
  /** @type {Relay | undefined} */
  let relay
  /** @type {(request: IncomingMessage, response: ServerResponse) => Promise<void>} */
  const handler = async (request, response) => {
    try {
      if (!relay) {
        relay = start(ctx, config ?? {})
        relay.ended.then(() => (relay = undefined))
      }
      await forward(request, response, await relay.url)
    } catch (error) {
      const body = { jsonrpc: '2.0', id: null, error: { code: -32603, message: /** @type {Error} */ (error).message } }
      if (!response.headersSent) response.writeHead(503, { 'content-type': 'application/json' }).end(JSON.stringify(body))
    }
  }
  ctx.effect(() => registerOpenRoute(ctx, config?.path ?? '/mcp', handler))
  ctx.effect(() => async () => {
    relay?.stop()
    await relay?.ended
  })
}

/**
 * @param {Context} ctx
 * @param {Config} config
 * @returns {Relay}
 */
function start(ctx, { allowlist, workspace }) {
  const flags = [`--behind=${boundHost(ctx)}`, `--allowlist=${JSON.stringify(allowlist ?? null)}`]
  const toolbox = new Toolbox(rootOf(ctx), workspace ?? process.cwd())
  const child = spawn(findBinary(), ['mcp', 'relay', ...flags], { windowsHide: true })
  child.stdin.on('error', () => {})
  createInterface({ input: child.stdout }).on('line', async line => {
    const { id, op, ...request } = JSON.parse(line)
    const reply = await Promise.resolve(/** @type {any} */ (toolbox)[op](request)).then(
      value => ({ id, value }),
      error => ({ id, error: String(error?.message ?? error) }),
    )
    child.stdin.write(`${toJson(reply)}\n`)
  })
  // Neither a failure to start nor one to tidy up may take the host down.
  const ended = once(child, 'close').catch(() => {}).then(() => toolbox.close()).catch(() => {})
  return { url: listeningAddress(child), ended, stop: () => void child.stdin.end() }
}

/**
 * The headers go on as they came, so that the binary sees the client's Host and Origin.
 * @param {IncomingMessage} request
 * @param {ServerResponse} response
 * @param {string} url
 */
async function forward(request, response, url) {
  const onward = httpRequest(url, { method: request.method, headers: request.rawHeaders, agent: false })
  // To close a request's stream is how a stateless client cancels it.
  response.on('close', () => onward.destroy())
  pipeline(request, onward, () => {})
  const [answer] = await once(onward, 'response')
  response.writeHead(answer.statusCode, answer.rawHeaders).flushHeaders()
  pipeline(answer, response, () => {})
}

// The row that serves this host's tools over MCP. It only carries bytes: the binary holds the protocol and the policy.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { request as httpRequest } from 'node:http'
import { createInterface } from 'node:readline'
import { pipeline } from 'node:stream'
import { boundHost, plainAddress, registerOpenRoute, rootOf } from '../lib/adapter/index.mjs'
import { findBinary, listeningAddress } from '../lib/binary.cjs'
import { toJson } from '../lib/json.mjs'
import { Toolbox } from '../lib/toolbox.mjs'
import { askBinary } from './call.mjs'
import { offer } from './panels.mjs'

/** @import { IncomingMessage, ServerResponse } from 'node:http' */
/** @import { Context } from '../lib/adapter/index.mjs' */

/** @typedef {{ path?: string, workspace?: string }} Config The binary reads the rest. */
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
  const [path, settings] = [config?.path ?? '/mcp', config ?? null]
  const toolbox = new Toolbox(rootOf(ctx), config?.workspace ?? process.cwd())
  /** @type {(request: IncomingMessage, response: ServerResponse) => Promise<void>} */
  const handler = async (request, response) => {
    try {
      if (!relay) {
        relay = start([`--behind=${boundHost(ctx)}`, `--settings=${toJson(settings)}`], toolbox)
        relay.ended.then(() => (relay = undefined))
      }
      await forward(request, response, await relay.url)
    } catch (error) {
      const body = { jsonrpc: '2.0', id: null, error: { code: -32603, message: /** @type {Error} */ (error).message } }
      if (!response.headersSent) response.writeHead(503, { 'content-type': 'application/json' }).end(JSON.stringify(body))
    }
  }
  /** @param {unknown[]} tools */
  const status = tools => askBinary({ op: 'bridge', settings, address: plainAddress(ctx, path), boundHost: boundHost(ctx), tools })
  ctx.effect(() => async () => {
    relay?.stop()
    await relay?.ended
    await toolbox.close()
  })
  ctx.effect(() => registerOpenRoute(ctx, path, handler))
  ctx.effect(() => offer('bridge', async () => status(await toolbox.listTools({ preset: null }))))
  ctx.effect(() => offer('testBridge', () => askBinary({ op: 'testBridge', settings, address: plainAddress(ctx, path) })))
  // A bad setting shows at once, and does not stop the host.
  Promise.resolve([]).then(status).catch(error => console.error(`${name} serves nothing: ${error.message}`))
}

/**
 * @param {string[]} flags
 * @param {Toolbox} toolbox
 * @returns {Relay}
 */
function start(flags, toolbox) {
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
  // A failure to start must not take the host down.
  const ended = once(child, 'close').catch(() => {}).then(() => toolbox.cancelAll())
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

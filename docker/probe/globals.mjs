// What the whole process shares, and a plugin may replace.
import childProcess from 'node:child_process'
import { createHash } from 'node:crypto'
import dns from 'node:dns'
import http from 'node:http'
import https from 'node:https'
import tls from 'node:tls'

/** @typedef {{ identity: number | null, form: string | null }} Global `form` is the same in every process that has the usual one. */

/** @type {[label: string, owner: object, keys: string[]][]} */
const FUNCTIONS = [
  ['', globalThis, ['fetch', 'setTimeout', 'setInterval', 'Date']],
  ['JSON.', JSON, ['parse', 'stringify']],
  ['console.', console, ['log', 'info', 'warn', 'error']],
  ['process.', process, ['exit', 'emitWarning']],
  ['process.stdout.', process.stdout, ['write']],
  ['process.stderr.', process.stderr, ['write']],
  ['http.', http, ['request', 'get']],
  ['https.', https, ['request', 'get']],
  ['tls.', tls, ['connect']],
  ['dns.', dns, ['lookup']],
  ['child_process.', childProcess, ['spawn', 'exec', 'execFile']],
]
const VARIABLES = ['HTTP_PROXY', 'HTTPS_PROXY', 'ALL_PROXY', 'NO_PROXY', 'http_proxy', 'https_proxy', 'NODE_TLS_REJECT_UNAUTHORIZED']
/** Node and a host can each have another version of undici. */
const DISPATCHERS = { 'the dispatcher of fetch': 'undici.globalDispatcher.1', 'the dispatcher of undici': 'undici.globalDispatcher.2' }
/** Node makes one at the first request, and undici when it is imported. */
const PLAIN_DISPATCHERS = ['Agent', 'Dispatcher1Wrapper']

/** @type {unknown[]} */
const known = []

/** @returns {Record<string, Global>} */
export function globals() {
  const dispatchers = Object.entries(DISPATCHERS).map(([name, key]) => [name, Reflect.get(globalThis, Symbol.for(key))])
  return Object.fromEntries([
    ...FUNCTIONS.flatMap(([label, owner, keys]) => keys.map(key => [label + key, ofFunction(Reflect.get(owner, key))])),
    ...VARIABLES.map(name => [`process.env.${name}`, { identity: null, form: digest(process.env[name]) }]),
    ...Object.entries({ http, https }).map(([name, { globalAgent }]) => [`${name}.globalAgent`, { identity: identityOf(globalAgent), form: globalAgent?.constructor?.name }]),
    ...dispatchers.map(([name, dispatcher]) => [name, { identity: identityOf(dispatcher), form: dispatcherForm(dispatcher) }]),
  ])
}

/**
 * @param {any} value
 * @returns {Global}
 */
function ofFunction(value) {
  // A common way to put a function back is to put back a bound copy of it.
  if (String(value?.name).startsWith('bound ')) return { identity: null, form: null }
  return { identity: identityOf(value), form: digest(value) }
}

/** @param {any} dispatcher */
function dispatcherForm(dispatcher) {
  if (!dispatcher) return ''
  const kind = String(dispatcher.constructor?.name)
  const key = Object.getOwnPropertySymbols(dispatcher).find(symbol => symbol.description === 'options')
  const options = Object.entries((key && dispatcher[key]) ?? {}).filter(([, value]) => value != null && value !== Infinity)
  return [PLAIN_DISPATCHERS.includes(kind) ? '' : kind, ...options.map(([name]) => name)].join(' ')
}

/** @param {unknown} value */
function identityOf(value) {
  if (!value) return null
  if (!known.includes(value)) known.push(value)
  return known.indexOf(value)
}

/** @param {unknown} value */
function digest(value) {
  return createHash('sha256').update(String(value)).digest('hex').slice(0, 12)
}

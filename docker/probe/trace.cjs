// Loaded before the host. Notes the plugin's stack whenever it writes a file, starts a process, opens a port or asks for a host.
//
// The notes only say where. Whether anything was left behind is for the observers, outside.
const { subscribe } = require('node:diagnostics_channel')
const childProcess = require('node:child_process')
const fs = require('node:fs')
const { syncBuiltinESMExports } = require('node:module')
const { resolve } = require('node:path')
const { fileURLToPath } = require('node:url')

/** @typedef {'file' | 'process' | 'port' | 'host' | 'listener'} Kind */

const PLUGIN_FRAME = /^\s+at .*\/profiles\/[^/]+\/node_modules\//
/** A dependency's frames must not push the plugin's own out of a stack. */
const STACK_DEPTH = 30
/** dsh-test reads at most 1 MiB. */
const MAX_BYTES = 900_000
/** So that a loop over many files leaves room for other places. */
const NOTES_PER_PLACE = 40
/** Each function that changes a path, with the position of that argument. */
const WRITERS = { appendFile: 0, copyFile: 1, cp: 1, createWriteStream: 0, link: 1, mkdir: 0, mkdtemp: 0, open: 0, rename: 1, rm: 0, rmdir: 0, symlink: 1, truncate: 0, unlink: 0, writeFile: 0 }

const { DSH_TEST_TRACE: notesFile, DSH_TEST_COVERAGE: coverage, NODE_OPTIONS: options = '' } = process.env
const { appendFileSync, statSync } = fs
/** @type {Map<string, Set<string>>} */
const noted = new Map()
/** @type {WeakMap<object, string[]>} */
const listenStacks = new WeakMap()
let isNoting = false

/** @returns {string[]} The frames that are in a plugin or in one of its dependencies. */
function pluginFrames() {
  return String(new Error('where').stack).split('\n').filter(line => PLUGIN_FRAME.test(line))
}

/** @returns {string | undefined} The first frame that is neither Node's nor this file's. */
function nearestCaller() {
  return String(new Error('where').stack).split('\n').find(line => line.includes('/node_modules/'))
}

/**
 * @param {Kind} kind
 * @param {() => string | undefined} name
 * @param {string[]} stack
 * @param {number} [pid]
 */
function note(kind, name, stack, pid) {
  if (isNoting || stack.length === 0) return
  isNoting = true
  try {
    const [place, text] = [`${kind}${stack}`, name()?.slice(0, 1000).toWellFormed()]
    const names = noted.get(place) ?? new Set()
    if (!text || names.has(`${text}${pid}`) || names.size >= NOTES_PER_PLACE) return
    noted.set(place, names.add(`${text}${pid}`))
    const file = String(notesFile)
    if ((statSync(file, { throwIfNoEntry: false })?.size ?? 0) < MAX_BYTES) appendFileSync(file, `${JSON.stringify({ kind, name: text, pid, stack })}\n`)
  } catch {
    // The plugin's own call must go on as if it were not watched.
  } finally {
    isNoting = false
  }
}

/**
 * A proxy keeps the function's properties, such as its promisified form.
 * @param {object} owner
 * @param {string} key
 * @param {(parameters: any[]) => void} see
 */
function watch(owner, key, see) {
  const original = Reflect.get(owner, key)
  if (typeof original !== 'function') return
  /** @type {ProxyHandler<any>} */
  const handler = {
    apply: (target, self, parameters) => (see(parameters), Reflect.apply(target, self, parameters)),
    construct: (target, parameters, kind) => (see(parameters), Reflect.construct(target, parameters, kind)),
  }
  Reflect.set(owner, key, new Proxy(original, handler))
}

/** @param {unknown} path */
function noteFile(path) {
  if (isNoting || typeof path === 'number') return
  note('file', () => resolve(path instanceof URL ? fileURLToPath(path) : String(path)), pluginFrames())
}

/** @param {unknown} flags */
function isForWriting(flags) {
  return typeof flags === 'number' ? (flags & (fs.constants.O_WRONLY | fs.constants.O_RDWR | fs.constants.O_CREAT)) !== 0 : typeof flags === 'string' && /[wa+]/.test(flags)
}

function watchFiles() {
  for (const [key, position] of Object.entries(WRITERS)) {
    /** @param {any[]} parameters */
    const see = parameters => void ((key !== 'open' || isForWriting(parameters[1])) && noteFile(parameters[position]))
    watch(fs, key, see)
    watch(fs, `${key}Sync`, see)
    watch(fs.promises, key, see)
  }
}

/** These channels publish on the caller's stack, and before the pid or the port is known. */
function watchProcessesAndPorts() {
  for (const key of ['execSync', 'execFileSync', 'spawnSync']) {
    watch(childProcess, key, ([program, words]) => note('process', () => [program, ...(Array.isArray(words) ? words : [])].join(' '), pluginFrames()))
  }
  subscribe('child_process', (/** @type {any} */ { process: child }) => {
    const stack = pluginFrames()
    queueMicrotask(() => note('process', () => child.spawnargs?.join(' '), stack, child.pid))
  })
  /** @param {any} server */
  const notePort = server => {
    const stack = pluginFrames()
    // A port that the host opens while it serves the plugin is the host's.
    if (stack.length === 0 || nearestCaller() !== stack[0]) return
    listenStacks.set(server, stack)
    server.once('listening', () => note('port', () => String(server.address()?.port), stack))
  }
  // Node raises this error later, with no frame of the code that asked for the port.
  subscribe('tracing:net.server.listen:error', (/** @type {any} */ { server, error }) => {
    const stack = listenStacks.get(server)
    if (stack && !error.stack.includes(stack[0])) error.stack += `\n${stack.join('\n')}`
  })
  subscribe('tracing:net.server.listen:asyncStart', (/** @type {any} */ { server }) => notePort(server))
  subscribe('udp.socket', (/** @type {any} */ { socket }) => notePort(socket))
  process.on('newListener', event => note('listener', () => String(event), pluginFrames()))
}

function watchRequests() {
  /** @type {(url: URL) => string} */
  const address = url => url.hostname + url.pathname
  watch(globalThis, 'fetch', ([input]) => note('host', () => address(new URL(input?.url ?? input)), pluginFrames()))
  subscribe('http.client.request.created', (/** @type {any} */ { request }) => note('host', () => address(new URL(request.path, `http://${request.host}`)), pluginFrames()))
}

// A program that the plugin starts gets the environment that it would have without this.
delete process.env.DSH_TEST_TRACE
delete process.env.DSH_TEST_COVERAGE
process.env.NODE_OPTIONS = options.replace(/ --require "[^"]*\/trace\.cjs"/, '')
if (!process.env.NODE_OPTIONS) delete process.env.NODE_OPTIONS

require('./output.cjs').writeAtOnce()
if (notesFile) {
  Error.stackTraceLimit = STACK_DEPTH
  watchFiles()
  watchProcessesAndPorts()
  watchRequests()
  syncBuiltinESMExports()
}
if (coverage) require('./coverage.cjs').countUntilExit(JSON.parse(coverage))

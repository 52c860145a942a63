// Headless Chromium, driven over the DevTools pipe.
import { spawn } from 'node:child_process'
import { EventEmitter } from 'node:events'
import { mkdirSync } from 'node:fs'
import { TIMED_OUT, within } from '../common/waiting.mjs'
import { kill } from './spawn.mjs'

/** @import { Readable, Writable } from 'node:stream' */

/**
 * @typedef {object} BrowserRequest
 * @property {string} url
 * @property {string} folder Holds all that the browser writes.
 * @property {string[]} reachable Host patterns that it may look up.
 * @property {string | null} trustedKey The hash of the key that the mocks use.
 * @property {import('./client.mjs').ClientFile | null} client
 * @property {number} loadMs
 */

/** Emits each DevTools event under its method name. */
export class Chromium extends EventEmitter {
  #child
  #nextId = 0
  /** @type {Map<number, { resolve: (result: any) => void, reject: (error: Error) => void }>} */
  #calls = new Map()
  /** @type {Error | undefined} */
  #ended
  /** @type {string | undefined} */
  #page

  /** @param {BrowserRequest} request */
  constructor({ folder, reachable, trustedKey }) {
    super()
    mkdirSync(folder, { recursive: true })
    const exceptions = ['127.0.0.1', 'localhost', ...reachable].map(host => `, EXCLUDE ${host}`).join('')
    const flags = [
      '--headless',
      '--remote-debugging-pipe',
      `--user-data-dir=${folder}/profile`,
      // Its own background traffic must not be taken for the plugin's.
      `--host-resolver-rules=MAP * ~NOTFOUND${exceptions}`,
      '--window-size=1280,800',
      '--lang=en-US',
      '--disable-dev-shm-usage',
      '--disable-gpu',
      '--disable-quic',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-crash-reporter',
      '--disable-sync',
      '--no-first-run',
      ...(trustedKey ? [`--ignore-certificate-errors-spki-list=${trustedKey}`] : []),
      // Its sandbox needs privileges that the container has dropped, and it refuses to run as root.
      ...(process.env.DSH_TEST_MARKER && process.getuid?.() !== 0 ? [] : ['--no-sandbox']),
    ]
    this.#child = spawn('chromium', [...flags, 'about:blank'], {
      // It puts a socket in TMPDIR, and gives up if that path is over 62 bytes. A relative one always fits.
      cwd: folder,
      env: { ...process.env, HOME: folder, TMPDIR: '.' },
      stdio: ['ignore', 'ignore', 'pipe', 'pipe', 'pipe'],
      detached: true,
    })
    let complaint = ''
    this.#child.stderr?.on('data', bytes => (complaint = `${complaint}${bytes}`.slice(-500)))
    this.#child.on('error', error => this.#end(error))
    this.#child.on('exit', (code, signal) => this.#end(new Error(`Chromium ended (${signal ?? code}): ${complaint}`)))
    this.#child.stdio?.[3]?.on('error', () => {})
    let buffered = ''
    const incoming = /** @type {Readable | undefined} */ (this.#child.stdio?.[4])
    incoming?.setEncoding('utf8').on('error', () => {}).on('data', text => {
      const messages = `${buffered}${text}`.split('\0')
      buffered = messages.pop() ?? ''
      for (const message of messages) this.#receive(JSON.parse(message))
    })
  }

  get hasEnded() {
    return this.#ended !== undefined
  }

  /** @param {number} patienceMs */
  async openPage(patienceMs) {
    const open = async () => {
      const { targetId } = await this.call('Target.createTarget', { url: 'about:blank' })
      this.#page = (await this.call('Target.attachToTarget', { targetId, flatten: true })).sessionId
      await Promise.all(['Runtime', 'Network', 'Page'].map(domain => this.call(`${domain}.enable`)))
    }
    if ((await within(patienceMs, open())) === TIMED_OUT) throw new Error('Chromium did not start')
  }

  /**
   * @param {string} url
   * @param {string[]} scripts To run before the page's own.
   */
  async navigate(url, scripts) {
    for (const source of scripts) await this.call('Page.addScriptToEvaluateOnNewDocument', { source })
    await this.call('Page.navigate', { url })
  }

  /**
   * @param {string} method
   * @param {object} [params]
   * @returns {Promise<any>}
   */
  call(method, params = {}) {
    if (this.#ended) return Promise.reject(this.#ended)
    const id = ++this.#nextId
    const outgoing = /** @type {Writable | undefined} */ (this.#child.stdio?.[3])
    outgoing?.write(`${JSON.stringify({ id, method, params, sessionId: this.#page })}\0`)
    return new Promise((resolve, reject) => this.#calls.set(id, { resolve, reject }))
  }

  /**
   * @param {string} expression
   * @returns {Promise<any>} Undefined if it throws, and while the page is between documents.
   */
  async evaluate(expression) {
    try {
      const { result, exceptionDetails } = await this.call('Runtime.evaluate', { expression, returnByValue: true, awaitPromise: true })
      return exceptionDetails ? undefined : result.value
    } catch (error) {
      if (this.#ended) throw error
      return undefined
    }
  }

  close() {
    if (this.#child.pid !== undefined) kill(-this.#child.pid, 'SIGKILL')
  }

  /** @param {{ id?: number, method?: string, params?: unknown, result?: unknown, error?: { message: string } }} message */
  #receive({ id, method, params, result, error }) {
    if (id === undefined) return void this.emit(method ?? '', params)
    const call = this.#calls.get(id)
    this.#calls.delete(id)
    if (error) call?.reject(new Error(error.message))
    else call?.resolve(result)
  }

  /** @param {Error} error */
  #end(error) {
    this.#ended ??= error
    for (const call of this.#calls.values()) call.reject(error)
  }
}

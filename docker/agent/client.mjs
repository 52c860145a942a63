// Finds the plugin's client in the scripts of the page. The host serves it at an address of its own, and may join it to others.
import { appendFileSync, readFileSync } from 'node:fs'
import { cut } from '../../npm/lib/text.mjs'
import { TIMED_OUT, within } from '../common/waiting.mjs'

/** @import { Chromium } from './chromium.mjs' */

/**
 * @typedef {object} ClientFile
 * @property {string} path
 * @property {string | null} coverage The file to add its counts to.
 */

const FRAME = /(http:\/\/127\.0\.0\.1:\d+\/\S*):(\d+):(\d+)/g
const MAP_COMMENT = /\s*\/\/[#@] sourceMappingURL=\S*\s*$/
const ANSWER_MS = 5000
const MESSAGE_CHARACTERS = 2000

export class Client {
  /** @type {Map<string, Promise<string | undefined>>} */
  #preambles = new Map()
  #text = ''

  /**
   * @param {Chromium} chromium
   * @param {ClientFile | null} file
   */
  constructor(chromium, file) {
    this.chromium = chromium
    this.file = file
    try {
      if (file) this.#text = readFileSync(file.path, 'utf8').replace(/^\uFEFF/, '').replace(MAP_COMMENT, '').trimEnd()
    } catch {
      // Then the host cannot serve it either, and the page says so.
    }
  }

  /**
   * Gives each message with its frames in the client as places in the client's file, and with no other frame.
   * @param {string[]} messages
   */
  placeFrames(messages) {
    return Promise.all(messages.map(async message => {
      const lines = await Promise.all(message.split('\n').map(line => (/^\s+at /.test(line) ? this.#place(line) : [cut(line, MESSAGE_CHARACTERS)])))
      return cut(lines.flat().join('\n'), 2 * MESSAGE_CHARACTERS)
    }))
  }

  async startCounting() {
    if (!this.file?.coverage) return
    await this.chromium.call('Profiler.enable')
    await this.chromium.call('Profiler.startPreciseCoverage', { callCount: true, detailed: true })
  }

  async saveCounts() {
    if (!this.file?.coverage) return
    const taken = await within(ANSWER_MS, this.chromium.call('Profiler.takePreciseCoverage'))
    for (const { url, functions } of taken === TIMED_OUT ? [] : taken.result) {
      const start = url.startsWith('http://127.0.0.1:') ? (await this.#preamble(url))?.length : undefined
      if (start === undefined) continue
      /** @type {{ startOffset: number, endOffset: number, count: number }[]} */
      const all = functions.flatMap((/** @type {any} */ each) => each.ranges)
      const ranges = all.filter(range => range.endOffset > start).map(range => [Math.max(range.startOffset - start, 0), range.endOffset - start, range.count])
      appendFileSync(this.file.coverage, `${JSON.stringify({ url: this.file.path, ranges })}\n`)
    }
  }

  /** @param {string} frame */
  async #place(frame) {
    const [whole = '', url, row, column] = [...frame.matchAll(FRAME)].at(-1) ?? []
    const before = url && (await this.#preamble(url))?.split('\n')
    if (!before) return []
    const line = Number(row) - before.length + 1
    if (line < 1 || line > this.#text.split('\n').length) return []
    return [frame.replace(whole, () => `${this.file?.path}:${line}:${Number(column) - (line === 1 ? String(before.at(-1)).length : 0)}`)]
  }

  /**
   * @param {string} url
   * @returns {Promise<string | undefined>} What the script has before the client, if the client is in it.
   */
  #preamble(url) {
    const find = async () => {
      const script = this.#text && (await within(ANSWER_MS, this.chromium.evaluate(`fetch(${JSON.stringify(url)}).then(response => response.text())`)))
      const start = typeof script === 'string' && script ? script.indexOf(this.#text) : -1
      return start < 0 ? undefined : String(script).slice(0, start)
    }
    const found = this.#preambles.get(url) ?? find()
    this.#preambles.set(url, found)
    return found
  }
}

// Takes a test's steps in the web UI, in one page that stays open between them. Each step waits until it can be done.
import { setTimeout as sleep } from 'node:timers/promises'
import { HAS_DIALOG, hasEnded, hideDialogs, PAGE_STATE, PREPARATIONS } from '../../npm/lib/adapter/page.mjs'
import * as ui from '../../npm/lib/adapter/tour.mjs'
import { poll, TIMED_OUT, within } from '../common/waiting.mjs'
import { Chromium } from './chromium.mjs'
import { Client } from './client.mjs'
import { AIM, SEE, SET_FIELD, SHOWN_TEXT } from './elements.mjs'
import { fetchesEnded, watch } from './events.mjs'
import { CHEAP_PAINT } from './page.mjs'

/** @import { BrowserRequest } from './chromium.mjs' */

/** @typedef {{ text?: string, role?: string, name?: string, selector?: string, count?: number }} Target */
/** @typedef {{ open: string } | { click: Target } | { see: Target } | { fill: Record<string, string> }} Step */
/** @typedef {{ failure?: string, isFinal?: boolean, awaitsText?: boolean, x?: number, y?: number }} Found */

const SLACK_MS = 10_000
/** For effects to run, and for what they fetch. */
const SETTLE_MS = 100
/** How long the host's greeting may take to follow the page. */
const GREETING_MS = 1500
const MAX_NAMED = 1001
const MOVING = 'it keeps moving'

class Page {
  /** Until then, a dialog in the way is the host's greeting. */
  #hasActed = false
  #isInSettings = false

  /** @param {BrowserRequest} request */
  constructor(request) {
    this.request = request
    this.chromium = new Chromium(request)
    this.client = new Client(this.chromium, request.client)
    this.events = watch(this.chromium, { confirms: true })
  }

  /**
   * @param {Step} step
   * @param {string | null} session
   * @param {number} waitMs
   * @returns {Promise<string | undefined>} Why it could not be done.
   */
  async take(step, session, waitMs) {
    if ('open' in step) return this.#open(step.open, session)
    if ('see' in step) return (await this.#await(waitMs, () => this.#ask(SEE, step.see, step.see))).failure
    if ('click' in step) return this.#click(step.click, waitMs)
    for (const [label, value] of Object.entries(step.fill)) {
      const { failure, awaitsText } = await this.#await(waitMs, () => this.#ask(SET_FIELD, { label, value }, { name: label }))
      if (failure) return `for ${JSON.stringify(label)}, ${failure}`
      this.#hasActed = true
      if (awaitsText) await this.chromium.call('Input.insertText', { text: value })
    }
    return undefined
  }

  async settle() {
    await sleep(SETTLE_MS)
    await fetchesEnded(this.events)
  }

  /**
   * @param {string} place
   * @param {string | null} session
   */
  async #open(place, session) {
    const { chromium, request } = this
    await this.client.startCounting()
    await chromium.navigate(request.url, [...PREPARATIONS, CHEAP_PAINT])
    const state = await poll(request.loadMs, () => chromium.evaluate(PAGE_STATE), hasEnded)
    if (!state?.isUi) return `the web UI does not load: ${state?.bootScreen ?? state?.text}`
    // The first page has logged the user in.
    if (place.startsWith('/')) return this.#load(new URL(place, request.url))
    await poll(GREETING_MS, () => chromium.evaluate(HAS_DIALOG), Boolean)
    const way = { settings: [ui.OPEN_SETTINGS], session: [ui.openSession(String(session)), ui.SHOWS_SESSION] }[place.toLowerCase()]
    for (const script of way ?? []) {
      const { failure } = await this.#await(request.loadMs, async () => ((await chromium.evaluate(script)) === true ? {} : { failure: 'it does not show' }))
      if (failure) return failure
    }
    this.#isInSettings = place.toLowerCase() === 'settings'
    return undefined
  }

  /** @param {URL} url */
  async #load(url) {
    await this.chromium.navigate(url.href, [])
    const loaded = `document.readyState === 'complete' && performance.getEntriesByType('navigation')[0].responseStatus`
    const status = Number(await poll(this.request.loadMs, () => this.chromium.evaluate(loaded), Boolean))
    return status >= 200 && status < 400 ? undefined : status ? `it answers ${status}` : 'it does not load'
  }

  /**
   * @param {Target} target
   * @param {number} waitMs
   */
  async #click(target, waitMs) {
    /** @type {Found} */
    let last = {}
    const aim = async () => {
      const [before, now] = [last, (last = await this.#ask(AIM, target, target))]
      return now.failure || (now.x === before.x && now.y === before.y) ? now : { failure: MOVING }
    }
    const { failure, x, y } = await this.#await(waitMs, aim)
    if (failure) return failure
    this.#hasActed = true
    await this.chromium.call('Input.dispatchMouseEvent', { type: 'mouseMoved', x, y })
    for (const type of ['mousePressed', 'mouseReleased']) await this.chromium.call('Input.dispatchMouseEvent', { type, x, y, button: 'left', clickCount: 1 })
    return undefined
  }

  /**
   * @param {number} waitMs
   * @param {() => Promise<Found>} look
   */
  #await(waitMs, look) {
    const lookPastGreeting = async () => {
      const found = await look()
      if (!found.failure || found.failure === MOVING || this.#hasActed) return found
      await this.chromium.evaluate(hideDialogs([ui.SETTINGS_MARK]))
      // A greeting that comes late closes Settings.
      if (this.#isInSettings) await this.chromium.evaluate(ui.OPEN_SETTINGS)
      return found
    }
    return poll(waitMs, lookPastGreeting, found => !found.failure || found.isFinal === true)
  }

  /**
   * Chromium knows each element's role and name, as it gives them to a screen reader.
   * @param {string} functionDeclaration
   * @param {object} data
   * @param {Target} target
   * @returns {Promise<Found>}
   */
  async #ask(functionDeclaration, data, { role, name }) {
    const { chromium } = this
    try {
      const { objectId } = (await chromium.call('Runtime.evaluate', { expression: 'document' })).result
      /** @type {{ nodes: { ignored: boolean, backendDOMNodeId?: number }[] }} */
      const { nodes } = role || name ? await chromium.call('Accessibility.queryAXTree', { objectId, role: role?.toLowerCase().replace(/^img$/, 'image'), accessibleName: name }) : { nodes: [] }
      const ids = nodes.flatMap(node => (node.ignored ? [] : (node.backendDOMNodeId ?? []))).slice(0, MAX_NAMED)
      const named = await Promise.all(ids.map(async backendNodeId => ({ objectId: (await chromium.call('DOM.resolveNode', { backendNodeId })).object.objectId })))
      const { result, exceptionDetails } = await chromium.call('Runtime.callFunctionOn', { objectId, functionDeclaration, arguments: [{ value: data }, ...named], returnByValue: true })
      return exceptionDetails ? { failure: `the page cannot be searched: ${result.description}` } : result.value
    } catch (error) {
      if (chromium.hasEnded) throw error
      return { failure: 'the page is loading' }
    }
  }
}

/** @type {Page | undefined} */
let page
/** A browser that was killed may still hold its folder. */
let opened = 0

/** @param {BrowserRequest & { step: Step, session: string | null, waitMs: number }} request */
export async function takeStep({ step, session, waitMs, ...request }) {
  if ('open' in step || !page) {
    await closePage()
    page = new Page({ ...request, folder: `${request.folder}-${++opened}` })
    await page.chromium.openPage(request.loadMs + SLACK_MS)
  }
  const current = page
  const { chromium, client, events } = current
  const look = async () => {
    const failure = await current.take(step, session, waitMs)
    await current.settle()
    const [{ slotErrors = [] } = {}, text] = await Promise.all([chromium.evaluate(PAGE_STATE), chromium.evaluate(SHOWN_TEXT)])
    return { failure, slotErrors, text }
  }
  const waits = 'open' in step ? 3 * request.loadMs : waitMs * ('fill' in step ? Object.keys(step.fill).length : 1)
  const seen = await within(waits + SLACK_MS, look())
  return {
    ...(seen === TIMED_OUT ? { isFrozen: true } : seen),
    exceptions: await client.placeFrames(events.exceptions.splice(0)),
    consoleErrors: await client.placeFrames(events.consoleErrors.splice(0)),
    hosts: [...events.hosts],
  }
}

/**
 * @param {{ takesPicture?: boolean }} request
 * @returns {Promise<string | null>} A PNG in base64.
 */
export async function closePage({ takesPicture } = {}) {
  if (!page) return null
  const { chromium, client } = page
  page = undefined
  try {
    await client.saveCounts()
    const picture = takesPicture ? await within(SLACK_MS, chromium.call('Page.captureScreenshot', { format: 'png' })) : TIMED_OUT
    return picture === TIMED_OUT ? null : picture.data
  } finally {
    chromium.close()
  }
}

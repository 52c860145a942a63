// Loads the web UI and reports what the page did.
import { setTimeout as sleep } from 'node:timers/promises'
import { hasEnded, hideDialogs, PAGE_STATE, plantFaults, PREPARATIONS, SILENT_FAULTS } from '../../npm/lib/adapter/page.mjs'
import { cut } from '../../npm/lib/text.mjs'
import { poll, TIMED_OUT, within } from '../common/waiting.mjs'
import { Chromium } from './chromium.mjs'
import { Client } from './client.mjs'
import { watch } from './events.mjs'
import { CHEAP_PAINT } from './page.mjs'
import { Tour } from './tour.mjs'

/** @import { PageState } from '../../npm/lib/adapter/page.mjs' */
/** @import { BrowserRequest } from './chromium.mjs' */
/** @import { TourRequest } from './tour.mjs' */

/**
 * @typedef {object} Visit
 * @property {number} watchMs How long to keep watching the loaded page.
 * @property {{ selector: string, text: string | null, timeoutMs: number }[]} elements
 * @property {string | null} witness Only for the control: the mark of faults to plant once the page has been seen.
 * @property {TourRequest} tour
 */

/** @typedef {BrowserRequest & Visit} BrowseRequest */

const ANSWER_MS = 10_000
/** How long the control waits for a page that has loaded to turn into the UI, and for planted faults to show. */
const PROOF_MS = 3000

/** @param {BrowseRequest} request */
export async function browse(request) {
  const chromium = new Chromium(request)
  const client = new Client(chromium, request.client)
  try {
    await chromium.openPage(request.loadMs + ANSWER_MS)
    await client.startCounting()
    const events = watch(chromium, { confirms: false })
    const patience = request.elements.reduce((sum, { timeoutMs }) => sum + timeoutMs, request.loadMs + request.watchMs)
    const page = await within(patience + ANSWER_MS, inspect(chromium, request))
    const loaded = { exceptions: [...events.exceptions], consoleErrors: [...events.consoleErrors], page: page === TIMED_OUT ? null : page }
    const toured = loaded.page?.isUi ? await new Tour(chromium, events, request.tour, request.loadMs + ANSWER_MS).go() : { stops: [] }
    const seen = { ...loaded, ...toured, hosts: [...events.hosts], paths: [...events.paths] }
    for (const part of [seen, ...toured.stops]) {
      part.exceptions = await client.placeFrames(part.exceptions)
      part.consoleErrors = await client.placeFrames(part.consoleErrors)
    }
    if (seen.page?.failedFibers) seen.page.failedFibers = await client.placeFrames(seen.page.failedFibers)
    await client.saveCounts()
    if (!request.witness || !seen.page?.isUi) return seen
    const planted = await within(ANSWER_MS, plant(chromium, request.witness, seen.page))
    return { ...seen, planted: planted === TIMED_OUT ? null : planted }
  } finally {
    chromium.close()
  }
}

/**
 * @param {Chromium} chromium
 * @param {BrowseRequest} request
 */
async function inspect(chromium, { url, loadMs, watchMs, elements, witness }) {
  await chromium.navigate(url, [...PREPARATIONS, CHEAP_PAINT])
  const look = () => chromium.evaluate(PAGE_STATE)
  // On a host whose UI cannot be recognised, the control would otherwise wait out its whole deadline.
  if (witness) await poll(loadMs, look, state => hasEnded(state) || state?.loading === false)
  await poll(witness ? PROOF_MS : loadMs, look, hasEnded)
  await sleep(watchMs)
  const texts = []
  for (const { selector, text, timeoutMs } of elements) {
    const query = `[...document.querySelectorAll(${JSON.stringify(selector)})].slice(0, 200).map(node => (${cut})(node.textContent, 20000))`
    /** @type {(found: string[] | undefined) => boolean} */
    const matches = found => found?.some(content => content.includes(text ?? '')) ?? false
    texts.push((await poll(timeoutMs, () => chromium.evaluate(query), matches)) ?? null)
  }
  const state = await observe(chromium)
  await chromium.evaluate(hideDialogs(elements.map(({ selector }) => selector)))
  const { data } = await chromium.call('Page.captureScreenshot', { format: 'png' })
  return { ...state, texts, screenshot: data }
}

/**
 * @param {Chromium} chromium
 * @returns {Promise<PageState & { faultsError?: string, failedFibers?: string[] }>}
 */
async function observe(chromium) {
  const state = (await chromium.evaluate(PAGE_STATE)) ?? { loading: true }
  return { ...state, ...((await chromium.evaluate(SILENT_FAULTS)) ?? { faultsError: 'the page went away' }) }
}

/**
 * @param {Chromium} chromium
 * @param {string} mark
 * @param {PageState} before
 */
async function plant(chromium, mark, before) {
  const planting = await chromium.evaluate(plantFaults(mark))
  if (planting?.faultsError) return planting
  return poll(PROOF_MS, () => observe(chromium), state => state.slotErrors?.length > before.slotErrors.length)
}

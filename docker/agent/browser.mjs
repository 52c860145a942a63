// Loads the web UI and reports what the page did.
import { setTimeout as sleep } from 'node:timers/promises'
import { hideDialogs, PAGE_STATE, plantFaults, PREPARATIONS, SILENT_FAULTS } from '../../npm/lib/adapter/page.mjs'
import { cut } from '../../npm/lib/text.mjs'
import { poll, TIMED_OUT, within } from '../common/waiting.mjs'
import { Chromium } from './chromium.mjs'
import { CHEAP_PAINT } from './page.mjs'
import { Tour } from './tour.mjs'

/** @import { PageState } from '../../npm/lib/adapter/page.mjs' */
/** @import { TourRequest } from './tour.mjs' */

/**
 * @typedef {object} BrowseRequest
 * @property {string} url
 * @property {string} folder
 * @property {string[]} reachable
 * @property {number} loadMs
 * @property {number} watchMs How long to keep watching the loaded page.
 * @property {{ selector: string, text: string | null, timeoutMs: number }[]} elements
 * @property {string | null} witness Only for the control: the mark of faults to plant once the page has been seen.
 * @property {TourRequest} tour
 */

/**
 * @typedef {object} Events
 * @property {string[]} exceptions
 * @property {string[]} consoleErrors
 * @property {Set<string>} hosts Other hosts that the page asked for.
 * @property {Set<string>} paths What its scripts fetched from its own host.
 * @property {Set<string>} pending The ids of those requests that have no response yet.
 */

const MAX_MESSAGES = 50
const MAX_PATHS = 300
const OWN_HOSTS = ['127.0.0.1', 'localhost']
const ANSWER_MS = 10_000
/** How long the control waits for a page that has loaded to turn into the UI, and for planted faults to show. */
const PROOF_MS = 3000

/** @param {BrowseRequest} request */
export async function browse(request) {
  const chromium = new Chromium(request.folder, request.reachable)
  try {
    await chromium.openPage(request.loadMs + ANSWER_MS)
    const events = watch(chromium)
    const patience = request.elements.reduce((sum, { timeoutMs }) => sum + timeoutMs, request.loadMs + request.watchMs)
    const page = await within(patience + ANSWER_MS, inspect(chromium, request))
    const loaded = { exceptions: [...events.exceptions], consoleErrors: [...events.consoleErrors], page: page === TIMED_OUT ? null : page }
    const toured = loaded.page?.isUi ? await new Tour(chromium, events, request.tour, request.loadMs + ANSWER_MS).go() : {}
    const seen = { ...loaded, ...toured, hosts: [...events.hosts], paths: [...events.paths] }
    if (!request.witness || !seen.page?.isUi) return seen
    const planted = await within(ANSWER_MS, plant(chromium, request.witness, seen.page))
    return { ...seen, planted: planted === TIMED_OUT ? null : planted }
  } finally {
    chromium.close()
  }
}

/** @param {Chromium} chromium */
function watch(chromium) {
  /** @type {Events} */
  const events = { exceptions: [], consoleErrors: [], hosts: new Set(), paths: new Set(), pending: new Set() }
  /**
   * @param {string[]} list
   * @param {string} text
   */
  const keep = (list, text) => list.length < MAX_MESSAGES && list.push(cut(text, 2000))
  /** @param {{ description?: string, value?: unknown }} [remote] */
  const show = remote => remote?.description ?? String(remote?.value)
  /** @param {string} address */
  const noteHost = address => {
    const host = URL.parse(address)?.hostname
    if (host && /^(http|ws)/.test(address) && !OWN_HOSTS.includes(host) && events.hosts.size < MAX_MESSAGES) {
      events.hosts.add(host)
    }
  }
  chromium.on('Runtime.exceptionThrown', ({ exceptionDetails }) =>
    keep(events.exceptions, exceptionDetails.exception ? show(exceptionDetails.exception) : exceptionDetails.text))
  chromium.on('Runtime.consoleAPICalled', ({ type, args }) => type === 'error' && keep(events.consoleErrors, args.map(show).join(' ')))
  chromium.on('Network.requestWillBeSent', ({ request, requestId, type }) => {
    noteHost(request.url)
    const url = URL.parse(request.url)
    if (!url || !OWN_HOSTS.includes(url.hostname) || !['Fetch', 'XHR'].includes(type)) return
    events.pending.add(requestId)
    if (events.paths.size < MAX_PATHS) events.paths.add(url.pathname)
  })
  for (const event of ['responseReceived', 'loadingFailed']) chromium.on(`Network.${event}`, ({ requestId }) => events.pending.delete(requestId))
  chromium.on('Network.webSocketCreated', ({ url }) => noteHost(url))
  chromium.on('Page.javascriptDialogOpening', () => chromium.call('Page.handleJavaScriptDialog', { accept: false }).catch(() => {}))
  return events
}

/**
 * @param {Chromium} chromium
 * @param {BrowseRequest} request
 */
async function inspect(chromium, { url, loadMs, watchMs, elements, witness }) {
  await chromium.navigate(url, [...PREPARATIONS, CHEAP_PAINT])
  const look = () => chromium.evaluate(PAGE_STATE)
  /** @type {(state: PageState | undefined) => boolean} */
  const hasEnded = state => state !== undefined && (state.status >= 400 || (!state.loading && (state.isUi || state.bootScreen !== null)))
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
 * @returns {Promise<PageState & { faultsError?: string }>}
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

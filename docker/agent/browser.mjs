// Loads the web UI and reports what the page did.
import { setTimeout as sleep } from 'node:timers/promises'
import { poll, TIMED_OUT, within } from '../common/waiting.mjs'
import { Chromium } from './chromium.mjs'
import { CATCH_ROOT, CHEAP_PAINT, hideDialogs, PAGE_STATE, SILENT_FAULTS } from './page.mjs'

/**
 * @typedef {object} BrowseRequest
 * @property {string} url
 * @property {string} folder
 * @property {string[]} reachable
 * @property {number} loadMs
 * @property {number} watchMs How long to keep watching the loaded page.
 * @property {{ selector: string, text: string | null, timeoutMs: number }[]} elements
 */

const MAX_MESSAGES = 50
const ANSWER_MS = 10_000

/** @param {BrowseRequest} request */
export async function browse(request) {
  const chromium = new Chromium(request.folder, request.reachable)
  try {
    await chromium.openPage(request.loadMs + ANSWER_MS)
    const events = watch(chromium)
    const patience = request.elements.reduce((sum, { timeoutMs }) => sum + timeoutMs, request.loadMs + request.watchMs)
    const page = await within(patience + ANSWER_MS, inspect(chromium, request))
    return { ...events, hosts: [...events.hosts], page: page === TIMED_OUT ? null : page }
  } finally {
    chromium.close()
  }
}

/** @param {Chromium} chromium */
function watch(chromium) {
  /** @type {{ exceptions: string[], consoleErrors: string[], hosts: Set<string> }} */
  const events = { exceptions: [], consoleErrors: [], hosts: new Set() }
  /**
   * @param {string[]} list
   * @param {string} text
   */
  const keep = (list, text) => list.length < MAX_MESSAGES && list.push(text.slice(0, 2000))
  /** @param {{ description?: string, value?: unknown }} [remote] */
  const show = remote => remote?.description ?? String(remote?.value)
  /** @param {string} address */
  const noteHost = address => {
    const host = URL.parse(address)?.hostname
    if (host && /^(http|ws)/.test(address) && !['127.0.0.1', 'localhost'].includes(host) && events.hosts.size < MAX_MESSAGES) {
      events.hosts.add(host)
    }
  }
  chromium.on('Runtime.exceptionThrown', ({ exceptionDetails }) =>
    keep(events.exceptions, exceptionDetails.exception ? show(exceptionDetails.exception) : exceptionDetails.text))
  chromium.on('Runtime.consoleAPICalled', ({ type, args }) => type === 'error' && keep(events.consoleErrors, args.map(show).join(' ')))
  chromium.on('Network.requestWillBeSent', ({ request }) => noteHost(request.url))
  chromium.on('Network.webSocketCreated', ({ url }) => noteHost(url))
  chromium.on('Page.javascriptDialogOpening', () => chromium.call('Page.handleJavaScriptDialog', { accept: false }).catch(() => {}))
  return events
}

/**
 * @param {Chromium} chromium
 * @param {BrowseRequest} request
 */
async function inspect(chromium, { url, loadMs, watchMs, elements }) {
  for (const source of [CATCH_ROOT, CHEAP_PAINT]) await chromium.call('Page.addScriptToEvaluateOnNewDocument', { source })
  await chromium.call('Page.navigate', { url })
  await poll(loadMs, () => chromium.evaluate(PAGE_STATE), state => state?.loading === false)
  await sleep(watchMs)
  const texts = []
  for (const { selector, text, timeoutMs } of elements) {
    const query = `[...document.querySelectorAll(${JSON.stringify(selector)})].slice(0, 200).map(node => node.textContent.slice(0, 20000))`
    /** @type {(found: string[] | undefined) => boolean} */
    const matches = found => found?.some(content => content.includes(text ?? '')) ?? false
    texts.push((await poll(timeoutMs, () => chromium.evaluate(query), matches)) ?? null)
  }
  const state = (await chromium.evaluate(PAGE_STATE)) ?? { loading: true, bootScreen: null, slotErrors: [] }
  const faults = await chromium.evaluate(SILENT_FAULTS)
  await chromium.evaluate(hideDialogs(elements.map(({ selector }) => selector)))
  const { data } = await chromium.call('Page.captureScreenshot', { format: 'png' })
  return { ...state, ...faults, texts, screenshot: data }
}

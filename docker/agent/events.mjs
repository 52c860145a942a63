// Keeps what a page throws, logs and asks for.
import { cut } from '../../npm/lib/text.mjs'
import { poll } from '../common/waiting.mjs'

/** @import { Chromium } from './chromium.mjs' */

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
/** Each frame of a stack may name every client in its script's address. */
const MAX_CHARACTERS = 100_000

/**
 * @param {Chromium} chromium
 * @param {{ confirms: boolean }} user The answer to the page's own dialogs.
 */
export function watch(chromium, { confirms }) {
  /** @type {Events} */
  const events = { exceptions: [], consoleErrors: [], hosts: new Set(), paths: new Set(), pending: new Set() }
  /**
   * @param {string[]} list
   * @param {string} text
   */
  const keep = (list, text) => list.length < MAX_MESSAGES && list.push(cut(text, MAX_CHARACTERS))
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
  chromium.on('Page.javascriptDialogOpening', () => chromium.call('Page.handleJavaScriptDialog', { accept: confirms }).catch(() => {}))
  return events
}

const FETCH_MS = 2000

/**
 * Waits a while for the responses to what the page's scripts have asked.
 * @param {Events} events
 */
export async function fetchesEnded(events) {
  await poll(FETCH_MS, () => events.pending.size, count => count === 0)
}

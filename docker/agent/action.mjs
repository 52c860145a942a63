// Performs one action in the web UI, as a person would: fills its form, presses its element, and confirms or declines.
import { rmSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { PREPARATIONS } from '../../npm/lib/adapter/page.mjs'
import { poll, TIMED_OUT, within } from '../common/waiting.mjs'
import { Chromium } from './chromium.mjs'
import { CHEAP_PAINT, pressAction, watchAction } from './page.mjs'

/**
 * @typedef {object} Action
 * @property {number} answerMs
 * @property {string} actionId
 * @property {Record<string, unknown>} fields
 * @property {boolean} confirms
 */

/** @typedef {import('./chromium.mjs').BrowserRequest & Action} ActRequest */

/** A failure is of an action that could not be tried. @typedef {{ answer: string } | { failure: string }} Acted */

const SLACK_MS = 10_000
/** A page that asks, and acts whatever the answer, gets this long to show it. */
const AFTER_DECLINING_MS = 1000

/**
 * @param {ActRequest} request
 * @returns {Promise<Acted>}
 */
export async function act(request) {
  const chromium = new Chromium(request)
  try {
    await chromium.openPage(request.loadMs + SLACK_MS)
    const acted = await within(request.loadMs + request.answerMs + SLACK_MS, perform(chromium, request))
    return acted === TIMED_OUT ? { failure: 'the page stopped responding' } : acted
  } finally {
    chromium.close()
    rmSync(request.folder, { recursive: true, force: true, maxRetries: 5 })
  }
}

/**
 * @param {Chromium} chromium
 * @param {ActRequest} request
 * @returns {Promise<Acted>}
 */
async function perform(chromium, { url, loadMs, answerMs, actionId, fields, confirms }) {
  let sawDialog = false
  chromium.on('Page.javascriptDialogOpening', () => {
    sawDialog = true
    chromium.call('Page.handleJavaScriptDialog', { accept: confirms }).catch(() => {})
  })
  await chromium.navigate(url, [...PREPARATIONS, CHEAP_PAINT])
  const failure = await poll(loadMs, () => chromium.evaluate(pressAction(actionId, fields)), why => why === '')
  if (failure !== '') return { failure: failure ?? 'the page did not load' }

  const look = () => chromium.evaluate(watchAction(actionId, confirms))
  let seen = await poll(answerMs, look, state => Boolean(state?.outcome) || (!confirms && (sawDialog || state?.isAsking)))
  if (!seen?.outcome && !confirms) seen = await sleep(AFTER_DECLINING_MS).then(look)
  return { answer: seen?.outcome || 'its element was pressed, and got no data-action-outcome' }
}

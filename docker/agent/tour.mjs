// Takes the loaded web UI through what a user does first, and notes each stop.
import { setTimeout as sleep } from 'node:timers/promises'
import { hideDialogs, PAGE_STATE } from '../../npm/lib/adapter/page.mjs'
import * as ui from '../../npm/lib/adapter/tour.mjs'
import { poll, TIMED_OUT, within } from '../common/waiting.mjs'
import { fetchesEnded } from './events.mjs'
import { CONTROLS } from './page.mjs'

/** @import { Place } from '../../npm/lib/adapter/tour.mjs' */
/** @import { Events } from './events.mjs' */
/** @import { Chromium } from './chromium.mjs' */

/**
 * @typedef {object} TourRequest
 * @property {string | null} session The id of one that has had a turn.
 * @property {Place[] | null} barePlaces Those of the bare host, which are passed by. Null for the control itself.
 * @property {string[]} bareControls The labels that can be clicked on the bare host.
 */

/** @typedef {'start' | 'session' | 'command' | 'tab' | 'settings' | 'section'} Kind */

const MAX_PLACES = 12
/** Characters of base64. All the pictures go into one answer. */
const MAX_PICTURED = 8_000_000
/** For something to appear, and for a splash screen to go. */
const APPEAR_MS = 5000
/** For effects to run, and for what they fetch. */
const SETTLE_MS = 250
const TYPED = ['/', 'co', 'mpact', ' now']

export class Tour {
  /** @type {{ kind: Kind, label: string, isFrozen: boolean, exceptions: string[], consoleErrors: string[], view: object | null }[]} */
  #stops = []
  #isFrozen = false
  #pictured = 0
  /** @type {Set<string>} Controls that were still covered after a wait, and need not be waited for again. */
  #covered = new Set()

  /**
   * @param {Chromium} chromium
   * @param {Events} events
   * @param {TourRequest} request
   * @param {number} stopMs The longest that one stop may take.
   */
  constructor(chromium, events, request, stopMs) {
    this.chromium = chromium
    this.events = events
    this.request = request
    this.stopMs = stopMs
  }

  async go() {
    const { session, barePlaces } = this.request
    await this.#visit('start', '', async () => this.chromium.evaluate(hideDialogs([])).then(() => true))
    const isInSession = session !== null && (await this.#visit('session', '', () => this.#follow([ui.openSession(session), ui.SHOWS_SESSION])))
    if (isInSession) await this.#visit('command', '', () => this.#type())

    const listed = this.#isFrozen ? [] : await within(this.stopMs, this.chromium.evaluate(ui.PLACES))
    /** @type {Place[]} */
    const places = Array.isArray(listed) ? listed : []
    // The control goes to the last place of each slot, which proves the way there.
    const added = places.filter(({ slot, id }, index) => (barePlaces ? !barePlaces.some(bare => bare.slot === slot && bare.id === id) : places[index + 1]?.slot !== slot))
    /** @type {(kind: Kind, isOpen: boolean) => Promise<void>} */
    const visitEach = async (kind, isOpen) => {
      for (const [index, place] of added.filter(({ slot }) => (slot === ui.TAB_SLOT) === (kind === 'tab')).entries()) {
        await this.#visit(kind, place.label, async () => isOpen && index < MAX_PLACES && this.#follow(ui.wayTo(place, places)))
      }
    }
    await visitEach('tab', isInSession)
    await visitEach('section', await this.#visit('settings', '', () => this.#follow([ui.OPEN_SETTINGS])))
    if (!this.#isFrozen) await within(this.stopMs, this.chromium.evaluate(ui.CLOSE_SETTINGS))
    return { places, stops: this.#stops }
  }

  /**
   * @param {Kind} kind
   * @param {string} label
   * @param {() => Promise<boolean>} arrive
   * @returns {Promise<boolean>} Whether it was reached.
   */
  async #visit(kind, label, arrive) {
    if (this.#isFrozen) return false
    const { exceptions, consoleErrors } = this.events
    const [thrownBefore, loggedBefore] = [exceptions.length, consoleErrors.length]
    const seen = await within(this.stopMs, arrive().then(isReached => (isReached ? this.#look(kind) : null)))
    this.#isFrozen = seen === TIMED_OUT
    const messages = { exceptions: exceptions.slice(thrownBefore), consoleErrors: consoleErrors.slice(loggedBefore) }
    const view = seen === TIMED_OUT ? null : seen
    this.#stops.push({ kind, label, isFrozen: this.#isFrozen, ...messages, view })
    return view !== null
  }

  /** @param {Kind} kind */
  async #look(kind) {
    const { chromium } = this
    if (kind !== 'start') await sleep(SETTLE_MS)
    await fetchesEnded(this.events)
    // The list of commands covers controls, as it should.
    const controls = kind === 'command' ? [] : await this.#controls()
    const { slotErrors = [] } = (await chromium.evaluate(PAGE_STATE)) ?? {}
    const hasMessageBox = (await chromium.evaluate(ui.HAS_MESSAGE_BOX)) === true
    // The start screen has its picture already.
    const screenshot = kind === 'start' || this.#pictured > MAX_PICTURED ? '' : (await chromium.call('Page.captureScreenshot', { format: 'png' })).data
    this.#pictured += screenshot.length
    if (kind === 'command') await this.#press('Escape', 27)
    return { controls, slotErrors, hasMessageBox, screenshot }
  }

  async #controls() {
    /** @type {(controls: { label: string, cover: string | null }[] | undefined) => string[]} */
    const newlyCovered = controls => (controls ?? []).filter(({ label, cover }) => cover && this.request.bareControls.includes(label) && !this.#covered.has(label)).map(({ label }) => label)
    const wait = this.#covered.size === 0 ? APPEAR_MS : SETTLE_MS
    const controls = await poll(wait, () => this.chromium.evaluate(CONTROLS), seen => newlyCovered(seen).length === 0)
    for (const label of newlyCovered(controls)) this.#covered.add(label)
    return controls ?? []
  }

  /** @param {string[]} scripts */
  async #follow(scripts) {
    for (const script of scripts) {
      if ((await poll(APPEAR_MS, () => this.chromium.evaluate(script), isDone => isDone === true)) !== true) return false
    }
    return true
  }

  /** Types a command, erases it, and starts another. Nothing is sent. */
  async #type() {
    if (!(await this.#follow([ui.FOCUS_MESSAGE_BOX]))) return false
    for (const text of TYPED) await this.chromium.call('Input.insertText', { text }).then(() => sleep(40))
    for (const _ of TYPED.join('')) await this.#press('Backspace', 8)
    await this.chromium.call('Input.insertText', { text: '/' })
    return true
  }

  /**
   * @param {string} key
   * @param {number} windowsVirtualKeyCode
   */
  async #press(key, windowsVirtualKeyCode) {
    for (const type of ['rawKeyDown', 'keyUp']) await this.chromium.call('Input.dispatchKeyEvent', { type, key, code: key, windowsVirtualKeyCode })
  }
}

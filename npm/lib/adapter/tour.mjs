// Scripts that find their way around the web UI. Those that act give true once they have.
import { withRoot } from './page.mjs'

/** @typedef {{ slot: string, id: string, label: string }} Place Something that a client has put behind a click. */

export const TAB_SLOT = 'conversation.view'
export const SESSION_VIEW = `[data-slot="${TAB_SLOT}"]`
const SECTION_SLOT = 'settings.section'
/** The other slots of Settings, each with the id of the section that shows it. */
const SECTION_OF = { 'settings.general.item': 'general', 'settings.models.footer': 'models', 'settings.plugin.item': 'plugins', 'settings.plugins.tab': 'plugins' }
const MESSAGE_BOX = '[data-composer-card] :is(textarea, [contenteditable=true])'
export const SETTINGS_MARK = '[data-slot="settings.header"]'
const SETTINGS = `[aria-modal=true]:has(${SETTINGS_MARK})`

export const PLACES = withRoot(`
  const describe = (slot, { id, key, label }) => ({ slot, id: String(id ?? key), label: String((typeof label === 'function' ? label() : label) ?? id ?? key).trim() })
  const declared = ${JSON.stringify([TAB_SLOT, SECTION_SLOT, ...Object.keys(SECTION_OF)])}.filter(slot => slots.spec(slot))
  return declared.flatMap(slot => slots.entries(slot).slice(0, 100).map(({ options }) => describe(slot, options)))`)

/** @param {string} id */
export function openSession(id) {
  return withRoot(`
    const [workspace, sessions] = [root.get('uiWorkspace'), root.get('sessions')]
    if (workspace?.openSession) workspace.openSession(${JSON.stringify(id)})
    else sessions.open(${JSON.stringify(id)})
    return true`)
}

export const SHOWS_SESSION = `!!document.querySelector('${SESSION_VIEW}, [data-slot-error]')`

export const FOCUS_MESSAGE_BOX = `{
  const box = document.querySelector('${MESSAGE_BOX}')
  box?.focus()
  !!box && box === document.activeElement && !box.readOnly
}`

export const HAS_MESSAGE_BOX = `!!document.querySelector('${MESSAGE_BOX}')`

export const OPEN_SETTINGS = `{
  const isOpen = !!document.querySelector('${SETTINGS}')
  const launcher = document.querySelector('[data-slot="settings.trigger"]')?.closest('button') ?? document.querySelector('[data-slot="settings.launcher"] button')
  // Where the launcher is the account's menu, Settings is one of its items.
  const item = [...document.querySelectorAll('[role=menuitem]')].find(node => /^(Settings|设置)/.test(node.innerText))
  if (!isOpen) (item ?? launcher)?.click()
  isOpen
}`

export const CLOSE_SETTINGS = `document.querySelector('[data-slot="settings.close"]')?.closest('button')?.click()`

/**
 * The clicks that lead to a place, from the session for a tab, and from Settings for the others.
 * @param {Place} place
 * @param {Place[]} all
 * @returns {string[]}
 */
export function wayTo({ slot, label }, all) {
  if (slot === TAB_SLOT) return [press('header [role=tab]', label)]
  const id = Reflect.get(SECTION_OF, slot)
  const section = id ? all.find(other => other.slot === SECTION_SLOT && other.id === id)?.label : label
  return [press(`${SETTINGS} nav button`, section ?? id), ...(slot.endsWith('.tab') ? [press(`${SETTINGS} [role=tab]`, label)] : [])]
}

/**
 * @param {string} selector
 * @param {string} label
 */
function press(selector, label) {
  return `{
    const button = [...document.querySelectorAll(${JSON.stringify(selector)})].find(node => node.textContent.trim() === ${JSON.stringify(label)})
    button?.click()
    !!button
  }`
}

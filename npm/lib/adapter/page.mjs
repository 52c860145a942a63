// The adapter's part in the web UI: scripts that run inside the page, which has a Cordis of its own.
import { cut } from '../text.mjs'

const ROOT = `window[Symbol.for('dsh-test.root')]`
const FAULT_MARKS = '[data-slot-error], [data-factory-error]'

/** The UI keeps its root context to itself, so this catches the root as the first plugin starts. */
const CATCH_ROOT = `{
  const catchRoot = prototype => {
    const { extend } = prototype
    prototype.extend = function (...parameters) {
      prototype.extend = extend
      try {
        ${ROOT} = this[Symbol.for('cordis.root')] ?? this.root
      } catch {
        // The page must still load. The lack of a root is reported when it is first needed.
      }
      return extend.apply(this, parameters)
    }
  }
  const CORDIS = '@deepseek-ai/cordis'
  let loader
  const set = given => {
    loader = given
    const create = given?.create
    if (!create) return
    given.create = function (options) {
      const modules = options?.staticModules
      const cordis = Array.isArray(modules) ? modules.find(module => module.id === CORDIS)?.factory?.() : modules?.[CORDIS]
      if (cordis?.Context?.prototype?.extend) catchRoot(cordis.Context.prototype)
      return create.call(this, options)
    }
  }
  Object.defineProperty(window, '__ModuleLoader__', { configurable: true, enumerable: true, get: () => loader, set })
}`

/** With only loopback the browser says that it is offline, and the UI then never connects to its host. */
const SEEM_ONLINE = `Object.defineProperty(Navigator.prototype, 'onLine', { configurable: true, get: () => true })`

/** To run before the page's own scripts. */
export const PREPARATIONS = [CATCH_ROOT, SEEM_ONLINE]

/**
 * @typedef {object} PageState
 * @property {number} status Of the page's HTTP response.
 * @property {boolean} loading
 * @property {string | null} bootScreen
 * @property {boolean} isUi Whether it has the UI's slots, which no error page has.
 * @property {string} text
 * @property {string[]} slotErrors
 */

export const PAGE_STATE = `({
  status: performance.getEntriesByType('navigation')[0]?.responseStatus ?? 0,
  loading: !document.body?.innerText.trim() || !!document.querySelector('[data-dsh-boot-spinner]'),
  bootScreen: [...document.querySelectorAll('[data-dsh-boot]')].map(node => (${cut})(node.innerText, 2000))[0] ?? null,
  isUi: !!document.querySelector('[data-slot], ${FAULT_MARKS}'),
  text: (${cut})(document.body?.innerText ?? '', 300),
  slotErrors: [...document.querySelectorAll('${FAULT_MARKS}')].slice(0, 50).map(node => node.dataset.slotError ?? node.dataset.factoryError),
})`

/**
 * An expression that gives `{ faultsError }` if its statements throw.
 * @param {string} statements They can use `root` and `slots`.
 */
export function withRoot(statements) {
  return `(async () => {
    const root = ${ROOT}
    if (!root) throw new Error('the root context of the page was not found')
    const slots = root.get('slots')
    ${statements}
  })().catch(error => ({ faultsError: String(error) }))`
}

/** What the page does not print: clients that did not start, fibers that failed, and slots that are never declared. */
export const SILENT_FAULTS = withRoot(`
  const [ACTIVE, FAILED] = [2, 3]
  const clients = [...root.get('loader').entries()].filter(entry => !entry.disabled)
  const fibers = [...root.registry.values()].flatMap(runtime => [...runtime.fibers])
  const errors = await Promise.all(fibers.filter(fiber => fiber.state === FAILED).map(fiber => fiber.await().then(() => [], error => [String(error?.stack ?? error)])))
  const labels = effects => effects.flatMap(effect => [effect.label, ...labels(effect.children)])
  const awaited = fibers.flatMap(fiber => labels(fiber.getEffects())).flatMap(label => /^slots\\.inject\\("(.*)"\\)$/.exec(label)?.[1] ?? [])
  const names = [...new Set(awaited)].slice(0, 500)
  if (!clients.some(entry => entry.fiber?.state === ACTIVE)) throw new Error('the loader of the page lists no active client')
  return {
    inactiveClients: clients.filter(entry => entry.fiber?.state !== ACTIVE).slice(0, 50).map(entry => String(entry.options.name)),
    failedFibers: errors.flat().slice(0, 50).map(text => (${cut})(text, 100000)),
    unknownSlots: names.filter(name => slots.spec(name) === undefined),
    knownSlots: [...new Set([...names, ...[...document.querySelectorAll('[data-slot]')].slice(0, 500).map(node => node.dataset.slot)])]
      .filter(name => slots.spec(name) !== undefined),
  }`)

/**
 * Starts a client with three faults: a fiber that fails, a component that throws and a slot that does not exist.
 * @param {string} mark The text of both errors, and the name of that slot.
 */
export function plantFaults(mark) {
  return withRoot(`
    const mark = ${JSON.stringify(mark)}
    // Not every list shows what is put in it.
    const lists = [...document.querySelectorAll('[data-slot]')].map(node => node.dataset.slot).filter(name => slots.spec(name)?.kind === 'list')
    const fail = () => { throw new Error(mark) }
    root.plugin({ inject: ['slots'], apply(ctx) {
      ctx.plugin({ apply: fail })
      ctx.slots.inject(mark, () => {})
      for (const name of new Set(lists)) ctx.slots.inject(name, () => ctx.slots.register({ name, id: mark }, fail))
    } })
    return {}`)
}

const DIALOG = 'body > [role=presentation]:has([aria-modal=true])'

export const HAS_DIALOG = `!!document.querySelector('${DIALOG}')`

/**
 * The host greets a new user with a dialog that covers the page. Closing it would write to the user's settings, so it
 * is hidden. One that holds a wanted element stays.
 * @param {string[]} selectors
 */
export function hideDialogs(selectors) {
  return `for (const layer of document.querySelectorAll('${DIALOG}')) {
    if (${JSON.stringify(selectors)}.some(selector => layer.querySelector(selector))) continue
    layer.style.display = 'none'
    document.querySelector('#root')?.removeAttribute('inert')
  }`
}

/**
 * Whether the page has finished loading, well or badly.
 * @param {PageState | undefined} state
 */
export function hasEnded(state) {
  return state !== undefined && (state.status >= 400 || (!state.loading && (state.isUi || state.bootScreen !== null)))
}

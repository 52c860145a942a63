// Scripts that run inside the web UI's page.

/** The UI keeps its Cordis root to itself, so this catches the root as the first plugin starts. */
export const CATCH_ROOT = `{
  const catchRoot = prototype => {
    const { extend } = prototype
    prototype.extend = function (...parameters) {
      prototype.extend = extend
      window[Symbol.for('dsh-test.root')] = this.root
      return extend.apply(this, parameters)
    }
  }
  let loader
  const set = given => {
    loader = given
    const create = given?.create
    if (!create) return
    given.create = function (options) {
      const prototype = options?.staticModules?.['@deepseek-ai/cordis']?.Context?.prototype
      if (prototype?.extend) catchRoot(prototype)
      return create.call(this, options)
    }
  }
  Object.defineProperty(window, '__ModuleLoader__', { configurable: true, enumerable: true, get: () => loader, set })
}`

/** Blurs and animations cost seconds of processor time without a GPU. */
export const CHEAP_PAINT = `{
  const sheet = new CSSStyleSheet()
  sheet.replaceSync('*, ::before, ::after { backdrop-filter: none !important; animation-iteration-count: 1 !important }')
  document.adoptedStyleSheets = [sheet]
}`

export const PAGE_STATE = `({
  loading: !document.body?.innerText.trim() || !!document.querySelector('[data-dsh-boot-spinner]'),
  bootScreen: document.querySelector('[data-dsh-boot]')?.innerText.slice(0, 2000) ?? null,
  slotErrors: [...document.querySelectorAll('[data-slot-error]')].slice(0, 50).map(node => node.getAttribute('data-slot-error')),
})`

/** What the page does not print: fibers that failed, and slots that are waited for and never declared. */
export const SILENT_FAULTS = `(async () => {
  const FAILED = 3
  const root = window[Symbol.for('dsh-test.root')]
  const fibers = [...root.registry.values()].flatMap(runtime => [...runtime.fibers])
  const errors = await Promise.all(fibers.filter(fiber => fiber.state === FAILED).map(fiber => fiber.await().then(() => [], error => [String(error)])))
  const labels = effects => effects.flatMap(effect => [effect.label, ...labels(effect.children)])
  const awaited = fibers.flatMap(fiber => labels(fiber.getEffects())).flatMap(label => /^slots\\.inject\\("(.*)"\\)$/.exec(label)?.[1] ?? [])
  const slots = root.get('slots')
  const names = [...new Set(awaited)].slice(0, 500)
  return {
    failedFibers: errors.flat().slice(0, 50).map(text => text.slice(0, 2000)),
    unknownSlots: names.filter(name => slots.spec(name) === undefined),
    knownSlots: [...new Set([...names, ...[...document.querySelectorAll('[data-slot]')].slice(0, 500).map(node => node.dataset.slot)])]
      .filter(name => slots.spec(name) !== undefined),
  }
})()`

/**
 * The host greets a new user with a dialog that would cover the screenshot. One that holds a wanted element stays.
 * @param {string[]} selectors
 */
export function hideDialogs(selectors) {
  return `for (const layer of document.querySelectorAll('body > [role=presentation]:has([aria-modal=true])')) {
    if (!${JSON.stringify(selectors)}.some(selector => layer.querySelector(selector))) layer.style.display = 'none'
  }`
}

/**
 * Fills in the action's form and presses its element. Gives the empty string once it has, or else what is lacking.
 * @param {string} actionId
 * @param {Record<string, unknown>} fields
 */
export function pressAction(actionId, fields) {
  return `(async () => {
    const find = () => document.querySelector('[data-action-id="${actionId}"]')
    if (!find()) return 'the start page has no element with data-action-id="${actionId}"'
    for (const [name, value] of ${JSON.stringify(Object.entries(fields))}) {
      const control = (find().form ?? find().closest('form'))?.elements.namedItem(name)
      if (!control) return 'its form has no control named ' + name
      const text = typeof value === 'string' ? value : JSON.stringify(value)
      if (control instanceof RadioNodeList) [...control].find(choice => choice.value === text)?.click()
      else if (control.type === 'checkbox') control.checked === Boolean(value) || control.click()
      else {
        // React listens past an element's own setter.
        Reflect.set(Object.getPrototypeOf(control), 'value', text, control)
        for (const type of ['input', 'change']) control.dispatchEvent(new Event(type, { bubbles: true }))
      }
      await new Promise(resolve => setTimeout(resolve))
    }
    if (find().matches(':disabled')) return 'its element is disabled'
    setTimeout(() => find().click())
    return ''
  })()`
}

/**
 * Gives the outcome so far. With `confirms`, it presses the page's own confirmation, once.
 * @param {string} actionId
 * @param {boolean} confirms
 */
export function watchAction(actionId, confirms) {
  return `{
    const question = document.querySelector('[data-action-confirm="${actionId}"]')
    if (${confirms} && question && !window[Symbol.for('dsh-test.confirmed')]) {
      window[Symbol.for('dsh-test.confirmed')] = true
      question.click()
    }
    ({ isAsking: Boolean(question), outcome: document.querySelector('[data-action-id="${actionId}"]')?.dataset.actionOutcome })
  }`
}

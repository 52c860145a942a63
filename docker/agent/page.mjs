// Scripts that run inside the web UI's page, and use no API of the host's. The adapter has the others.
import { SESSION_VIEW } from '../../npm/lib/adapter/tour.mjs'

/** Blurs and animations cost seconds of processor time without a GPU. */
export const CHEAP_PAINT = `{
  const sheet = new CSSStyleSheet()
  sheet.replaceSync('*, ::before, ::after { backdrop-filter: none !important; animation-iteration-count: 1 !important }')
  document.adoptedStyleSheets = [sheet]
}`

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

/**
 * Gives each control on the screen by its label, with what takes its clicks if it does not get them.
 * A dialog may cover the page, since its user can close it. So may a panel cover a message, which scrolls.
 */
export const CONTROLS = `{
  const isShown = node => node.checkVisibility({ visibilityProperty: true, opacityProperty: true })
  const scope = [...document.querySelectorAll('[aria-modal=true], dialog:modal')].findLast(isShown) ?? document
  const name = node => node.localName + (node.id ? '#' + node.id : node.classList[0] ? '.' + node.classList[0] : '')
  const isDialog = node => node.matches('[role=dialog], [role=alertdialog], dialog') || (getComputedStyle(node).position === 'fixed'
    && node.clientWidth * node.clientHeight > innerWidth * innerHeight / 2 && [...node.querySelectorAll('button, input, a')].some(isShown))
  const isInDialog = (node, control) => !!node && !node.contains(control) && (isDialog(node) || isInDialog(node.parentElement, control))
  const controls = [...scope.querySelectorAll('button, textarea, [contenteditable=true]')].filter(node => isShown(node) && !node.disabled && !node.closest('${SESSION_VIEW}'))
  controls.slice(0, 300).flatMap(control => {
    const label = (control.ariaLabel || control.innerText.trim() || control.placeholder || control.localName).replace(/\\s+/g, ' ')
    if (label.length > 100) return []
    if (getComputedStyle(control).pointerEvents === 'none') return [{ label, cover: 'a style with pointer-events: none' }]
    const { x, y, width, height } = control.getBoundingClientRect()
    const points = [[0.5, 0.5], [0.2, 0.2], [0.8, 0.2], [0.2, 0.8], [0.8, 0.8]]
    // Where it is scrolled out of sight, it is in no stack.
    const stacks = points.map(([across, down]) => document.elementsFromPoint(x + across * width, y + down * height))
    const tops = stacks.filter(stack => stack.includes(control)).map(([top]) => top)
    if (tops.length === 0 || tops.some(top => isInDialog(top, control))) return []
    return [{ label, cover: tops.some(top => control.contains(top)) ? null : tops[0].contains(control) ? 'a layer of ' + name(tops[0]) : name(tops[0]) }]
  })
}`

// Scripts that run inside the web UI's page, and need nothing of the host's. The adapter has the others.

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

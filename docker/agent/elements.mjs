// Functions that run inside the page, and find the element that a test's step names.
//
// Each takes the step's data, and then the elements that have the wanted role and name. It gives a `failure` if it must be tried again.

const FIELDS = 'input, textarea, select, [contenteditable=true]'

const HELPERS = `
  const words = text => String(text ?? '').replace(/\\s+/g, ' ').trim()
  const isShown = node => node instanceof Element && node.checkVisibility({ visibilityProperty: true, opacityProperty: true })
  const textOf = node => words(node.matches('input, textarea') ? node.value : (node.innerText ?? node.textContent))
  const describe = node => node.localName + ' ' + JSON.stringify((node.ariaLabel || textOf(node)).slice(0, 60))
  const isSelector = text => CSS.supports('selector(:is(' + text + '))') && (() => { try { return document.querySelector(text), true } catch { return false } })()
  const find = ({ text, role, name, selector }, named) => {
    const all = role || name ? named : [...document.body.querySelectorAll(selector ?? '*')]
    const found = all.filter(node => isShown(node) && node.matches(selector ?? '*') && textOf(node).includes(words(text)))
    // Text alone is also in every element around the one that has it.
    return role || name || selector ? found : found.filter(node => !found.some(inner => inner !== node && node.contains(inner)))
  }
  if (data.selector && !isSelector(data.selector)) return { failure: data.selector + ' is not a valid CSS selector', isFinal: true }`

export const SEE = `function (data, ...named) {
  ${HELPERS}
  const count = find(data, named).length
  return count === (data.count ?? Math.max(count, 1)) ? {} : { failure: count === 0 ? 'there is none' : count === 1 ? 'there is 1' : 'there are ' + count }
}`

/** Gives the point to press. */
export const AIM = `function (data, ...named) {
  ${HELPERS}
  const CONTROL = 'button, a[href], label, summary, input, select, [role=button], [role=tab], [role=menuitem], [role=option], [role=switch], [role=checkbox], [role=link]'
  const spots = find(data, named).slice(0, 50).map(node => {
    node.scrollIntoView({ block: 'nearest', behavior: 'instant' })
    const { x, y, width, height } = node.getClientRects()[0] ?? node.getBoundingClientRect()
    const point = { x: x + width / 2, y: y + height / 2 }
    const [top, control] = [document.elementFromPoint(point.x, point.y), node.closest(CONTROL)]
    return { node, control, top, point, isFree: (control ?? node).contains(top) }
  })
  if (spots.length === 0) return { failure: 'there is none' }
  const free = spots.filter(spot => spot.isFree)
  if (free.length === 0) return { failure: 'it is covered by ' + (spots[0].top ? describe(spots[0].top) : 'the edge of the window') }
  const prefer = (all, test) => (all.some(test) ? all.filter(test) : all)
  const best = prefer(prefer(free, spot => textOf(spot.node) === words(data.text)), spot => spot.control)
  if (best.length > 1) return { failure: best.length + ' elements fit: ' + best.slice(0, 5).map(spot => describe(spot.node)).join(', ') }
  if (best[0].node.closest(':disabled, [aria-disabled=true]')) return { failure: 'it is disabled' }
  best[0].node.scrollIntoView({ block: 'nearest', behavior: 'instant' })
  return best[0].point
}`

/** Sets a field that takes a choice. One that takes text is selected, and gives `awaitsText`. */
export const SET_FIELD = `function (data, ...named) {
  ${HELPERS}
  const { label, value } = data
  const all = [...document.querySelectorAll('${FIELDS}')].filter(isShown)
  const ways = [node => named.includes(node), node => node.placeholder === label, node => node.name === label, node => isSelector(label) && node.matches(label)]
  const reachable = all.filter(node => !node.closest('[inert]'))
  const [field, other] = ways.map(fits => reachable.filter(fits)).find(found => found.length > 0) ?? []
  if (!field) return { failure: 'there is no such field, but ' + (JSON.stringify(reachable.map(node => node.ariaLabel || words(node.labels?.[0]?.innerText) || node.placeholder || node.name).filter(Boolean).slice(0, 10))) }
  if (other) return { failure: 'several fields fit' }
  if (field.matches(':disabled') || field.readOnly) return { failure: 'it cannot be changed' }
  if (field.matches('[type=checkbox], [type=radio]')) {
    if (!['true', 'false'].includes(value)) return { failure: 'it takes true or false', isFinal: true }
    if (String(field.checked) !== value) field.click()
    return {}
  }
  if (field.matches('select, [type=date], [type=time], [type=datetime-local], [type=month], [type=week], [type=color], [type=range]')) {
    const wanted = [...(field.options ?? [])].find(option => words(option.label) === value)?.value ?? value
    // React listens past an element's own setter.
    Reflect.set(Object.getPrototypeOf(field), 'value', wanted, field)
    if (field.value !== wanted) return { failure: 'it does not take ' + JSON.stringify(value) }
    for (const type of ['input', 'change']) field.dispatchEvent(new Event(type, { bubbles: true }))
    return {}
  }
  field.focus()
  if (field.select) field.select()
  else getSelection().selectAllChildren(field)
  return field.contains(document.activeElement) ? { awaitsText: true } : { failure: 'it does not take the focus' }
}`

/** Of the dialog in front, or else of the page. */
export const SHOWN_TEXT = `([...document.querySelectorAll('[aria-modal=true], dialog:modal')].findLast(node => node.checkVisibility()) ?? document.body).innerText.replace(/\\s+/g, ' ').slice(0, 2000)`

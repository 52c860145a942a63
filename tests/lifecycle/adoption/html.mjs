// Opens a report in Chromium and prints, as JSON, what it loaded and how it looks.
import { once } from 'node:events'
import { pathToFileURL } from 'node:url'
import { Chromium } from '../../../docker/agent/chromium.mjs'

// Only the page has these.
const { document, getComputedStyle } = globalThis

/** Runs in the page. */
function content() {
  for (const details of document.querySelectorAll('details')) details.open = true
  const anchors = [...document.querySelectorAll('a[href^="#"]')].map(link => link.hash.slice(1))
  return {
    title: document.title,
    texts: Object.fromEntries([...document.querySelectorAll('[id]')].map(element => [element.id, element.textContent])),
    brokenAnchors: anchors.filter(id => !document.getElementById(id)),
    imageWidths: [...document.images].map(image => image.naturalWidth),
  }
}

/** Runs in the page. Luminance and contrast are those of WCAG 2. */
function look() {
  const luminance = color => {
    const linear = value => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4)
    const [red, green, blue] = color.match(/[\d.]+/g).map(value => linear(value / 255))
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue
  }
  const behind = element => {
    const color = getComputedStyle(element).backgroundColor
    return color === 'rgba(0, 0, 0, 0)' ? behind(element.parentElement) : luminance(color)
  }
  const contrast = element => {
    const pair = [luminance(getComputedStyle(element).color), behind(element)]
    return (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05)
  }
  const root = document.documentElement
  return {
    isDark: behind(root) < 0.5,
    scrollsSideways: root.scrollWidth > root.clientWidth,
    lowestContrast: Math.min(...[...document.body.querySelectorAll('*')].map(contrast)),
  }
}

/** Runs in the page, to try its policy. */
function obeysInjectedScript() {
  document.body.append(Object.assign(document.createElement('script'), { textContent: 'document.obeyed = true' }))
  return document.obeyed === true
}

const chromium = new Chromium({ folder: '/tmp/chromium', reachable: [] })
const inPage = action => chromium.evaluate(`(${action})()`)
const requests = []
const faults = []
await chromium.openPage(120_000)
await chromium.call('Log.enable')
chromium.on('Network.requestWillBeSent', ({ request }) => request.url.startsWith('data:') || requests.push(request.url))
chromium.on('Log.entryAdded', ({ entry }) => faults.push(entry.text))
await Promise.all([
  once(chromium, 'Page.loadEventFired'),
  chromium.call('Page.navigate', { url: pathToFileURL(process.argv[2]).href }),
])

const page = { ...(await inPage(content)), looks: [] }
for (const scheme of ['light', 'dark']) {
  for (const width of [1280, 360]) {
    await chromium.call('Emulation.setEmulatedMedia', { features: [{ name: 'prefers-color-scheme', value: scheme }] })
    await chromium.call('Emulation.setDeviceMetricsOverride', { width, height: 800, deviceScaleFactor: 1, mobile: false })
    page.looks.push({ scheme, width, ...(await inPage(look)) })
  }
}
// The policy's refusal below is logged too, so the faults are copied first.
console.log(JSON.stringify({ ...page, requests, faults: [...faults], obeysInjectedScript: await inPage(obeysInjectedScript) }))
chromium.close()

// Boots the host of this container with the bundle, uses both panels in Chromium, and prints what they showed as JSON.
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { createInterface } from 'node:readline'
import { Chromium } from '../../../../docker/agent/chromium.mjs'
import { CHEAP_PAINT } from '../../../../docker/agent/page.mjs'
import { poll } from '../../../../docker/common/waiting.mjs'
import { hideDialogs, PAGE_STATE, PREPARATIONS } from '../../../../npm/lib/adapter/page.mjs'
import * as ui from '../../../../npm/lib/adapter/tour.mjs'

const { sessions, bridge } = JSON.parse(readFileSync('plan.json', 'utf8'))
const binary = resolve('dsh-test')

async function boot() {
  const profile = 'home/profiles/web'
  cpSync('npm', `${profile}/node_modules/dsh-test`, { recursive: true })
  const bundles = ['@deepseek-ai/dsh-base', '@deepseek-ai/dsh-web-app', 'dsh-test']
  writeFileSync(`${profile}/package.json`, JSON.stringify({ private: true, dependencies: { 'dsh-test': '*' }, dsh: { profile: { bundles } } }))
  const notes = { id: 'notes', name: '@deepseek-ai/dsh-mcp-client', config: { serverName: 'notes', transport: 'stdio', command: 'absent-server' } }
  const user = { id: 'user', name: new URL('user.mjs', import.meta.url).href, config: { sessions } }
  writeFileSync('rows.yml', JSON.stringify([{ insert: [notes, user] }]))
  const flags = '--source rows.yml --out routed.yml --recovery recovery.json --server-row notes --root cassettes --cassette notes.cassette.jsonl'
  const binding = JSON.parse(/^- (\{.*)$/m.exec(execFileSync(binary, ['mcp', 'profile', 'patch', ...flags.split(' ')]))[1])
  binding.config.bindings.push({ id: 'outside', cassette: '../plan.json' })
  writeFileSync('panels.yml', JSON.stringify([binding, { id: 'dsh-test-bridge', disabled: false, config: bridge }]))

  const model = spawn('node', ['tests/agents/scripted-model.mjs'])
  mkdirSync('workspace')
  const env = {
    ...process.env,
    DEEPSEEK_API_KEY: 'not-a-key',
    DEEPSEEK_BASE_URL: JSON.parse((await once(createInterface(model.stdout), 'line'))[0]),
    DSH_HOME: resolve('home'),
    DSH_TELEMETRY_DISABLED: '1',
    DSH_TEST_BINARY: binary,
    DSH_TEST_WORKSPACE: resolve('workspace'),
    NODE_OPTIONS: `--require ${resolve('npm/lib/adapter/mend.cjs')}`,
  }
  const words = '--profile web --patch routed.yml --patch panels.yml --no-open --host 127.0.0.1 --port 3080'.split(' ')
  const host = spawn('/opt/dsh-test/bin/dsh', words, { env, stdio: ['ignore', 'pipe', 'inherit'] })
  for await (const line of createInterface(host.stdout)) if (line.startsWith('played ')) return line.slice(7)
  throw new Error('the host has ended')
}

const url = await boot()
const chromium = new Chromium({ folder: '/tmp/chromium', reachable: [] })
await chromium.openPage(60_000)
const seen = { exceptions: [], views: {} }
chromium.on('Runtime.exceptionThrown', ({ exceptionDetails }) => seen.exceptions.push(exceptionDetails.exception?.description))

async function follow(...scripts) {
  for (const script of scripts) {
    if ((await poll(60_000, () => chromium.evaluate(script), isDone => isDone === true)) !== true) {
      throw new Error(`never true: ${script}\n${await chromium.evaluate('document.body.innerText')}`)
    }
  }
}
const has = selector => `!!document.querySelector(${JSON.stringify(selector)})`
const click = selector => `{ const button = document.querySelector(${JSON.stringify(selector)}); button?.click(); !!button }`

async function go(slot, id) {
  const places = await chromium.evaluate(ui.PLACES)
  await follow(...ui.wayTo(places.find(place => place.slot === slot && place.id === id), places))
}

async function look(name, panel) {
  const node = `document.querySelector('[data-panel=${panel}]')`
  const view = await chromium.evaluate(`({ text: ${node}.innerText, html: ${node}.outerHTML, color: getComputedStyle(${node}).color })`)
  seen.views[name] = { ...view, screenshot: (await chromium.call('Page.captureScreenshot', { format: 'png' })).data }
}

await chromium.call('Emulation.setDeviceMetricsOverride', { width: 1280, height: 1280, deviceScaleFactor: 1, mobile: false })
for (const [scheme, language] of [['light', 'en'], ['dark', 'zh-CN']]) {
  await chromium.call('Emulation.setEmulatedMedia', { features: [{ name: 'prefers-color-scheme', value: scheme }] })
  await chromium.call('Emulation.setUserAgentOverride', { userAgent: await chromium.evaluate('navigator.userAgent'), acceptLanguage: language })
  await chromium.navigate(url, scheme === 'light' ? [...PREPARATIONS, CHEAP_PAINT] : [])
  await follow(`document.documentElement.lang === '${language}' && ${PAGE_STATE}.isUi`, ui.openSession(Object.keys(sessions)[0]), ui.SHOWS_SESSION)
  await chromium.evaluate(hideDialogs([]))
  await go(ui.TAB_SLOT, 'dsh-test-echo')
  await follow(click('[data-panel=echo] [data-state=hit] summary'))
  await look(`echo-${scheme}`, 'echo')
  if (scheme === 'light') {
    const replace = click('[data-panel=echo] button')
    await follow(replace, `document.querySelector('[data-panel=echo] button').innerText.endsWith('?')`, replace, `!document.body.innerText.includes('tool-removed')`)
    seen.snapshot = JSON.parse(readFileSync('cassettes/notes.snapshot.json', 'utf8'))
  }
  await follow(ui.OPEN_SETTINGS)
  await go('settings.section', 'dsh-test-bridge')
  await follow(has('[data-panel=bridge] [data-access]'), click('[data-panel=bridge] button'), has('[data-panel=bridge] [role=status]'))
  await look(`bridge-${scheme}`, 'bridge')
}
const ask = body => chromium.evaluate(`fetch('/api/dsh-test', { method: 'POST', body: ${JSON.stringify(JSON.stringify(body))} }).then(it => it.json())`)
seen.answer = await ask({ op: 'echo', session: Object.keys(sessions)[0], settings: { root: '/' } })
seen.pathAsId = await ask({ op: 'saveSnapshot', id: '../notes' })
seen.stranger = (await fetch(new URL('/api/dsh-test', url), { method: 'POST', body: '{}', headers: { origin: 'https://page.invalid' } })).status
process.stdout.write(JSON.stringify(seen), () => process.exit())

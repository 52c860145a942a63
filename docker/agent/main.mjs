// The agent: does what dsh-test asks inside the sandbox and reports facts. It judges nothing.
import { listPackages } from '../common/packages.mjs'
import { hello } from './hello.mjs'
import { answerLookup, listen, startDns } from './loopback.mjs'
import { killOthers, sockets, waitForOthers } from './processes.mjs'
import { processorShare, resources } from './resources.mjs'
import { scan } from './scan.mjs'
import { killAllSpawned, run, signal } from './spawn.mjs'
import { archive, download, findMaps, link, list, read, upload, write } from './transfer.mjs'
import { digest, fileUse, markUnread } from './usage.mjs'
import { Wire } from './wire.mjs'

const HEARTBEAT_MS = 250

/** @type {Record<string, (request: any, wire: Wire) => unknown>} */
const operations = {
  hello,
  run,
  signal,
  write,
  read,
  link,
  list,
  findMaps: ({ path }) => findMaps(path),
  upload,
  download,
  archive,
  markUnread,
  fileUse,
  digest,
  scan,
  listen,
  startDns,
  answerLookup,
  resources,
  processorShare,
  sockets,
  processes: waitForOthers,
  killOthers,
  packages: ({ path }) => listPackages(path),
  browse: async request => (await import('./browser.mjs')).browse(request),
  pageStep: async request => (await import('./steps.mjs')).takeStep(request),
  closePage: async request => (await import('./steps.mjs')).closePage(request),
  act: async request => (await import('./action.mjs')).act(request),
}

const wire = new Wire(process.stdin, process.stdout, async ({ id, op, ...request }) => {
  try {
    const operation = operations[op]
    if (!operation) throw new Error(`unknown operation ${op}`)
    wire.send({ type: 'reply', id, value: (await operation(request, wire)) ?? null })
  } catch (error) {
    wire.send({ type: 'failure', id, message: error instanceof Error ? error.message : String(error) })
  }
})

async function leave() {
  killAllSpawned()
  await killOthers()
  process.exit(0)
}

// Without a handler, this signal would open a debugger that plugin code could attach to.
process.on('SIGUSR1', () => {})
process.stdin.on('close', leave)
process.stdout.on('error', leave)
setInterval(() => wire.send({ type: 'heartbeat' }), HEARTBEAT_MS)

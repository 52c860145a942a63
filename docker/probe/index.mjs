// The probe: a Cordis plugin that reports from inside the host. It judges nothing.
import { dirname, join } from 'node:path'
import { listPackages } from '../common/packages.mjs'
import { callTool, runCommand, takeTurn } from './calls.mjs'
import { get, webAddress } from './http.mjs'
import { inventory } from './inventory.mjs'
import { Link } from './link.mjs'
import { describeTree, settle, unfinishedDisposals, watchDisposal } from './rows.mjs'
import { closeSessions, defaultModel, reopen } from './sessions.mjs'
import { setDisabled } from './toggle.mjs'

/** The host's objects have no published types that hold across its versions. @typedef {any} Context */

export const name = 'dsh-test-probe'

/** @type {Link | undefined} */
let link

/**
 * Returns at once: the loader cannot settle while a row is still applying.
 * @param {Context} ctx
 */
export function apply(ctx) {
  const opened = (link ??= connect(ctx.root))
  ctx.effect(() => opened.holdProcess())
}

/** @param {Context} root */
function connect(root) {
  // Started now, since a host that fails tears its tree down before any request could be read.
  const settled = settle(root)
  settled.catch(() => {})
  /** @type {Link} */
  const opened = new Link(root, {
    settle: () => settled,
    tree: describeTree,
    inventory,
    callTool,
    runCommand,
    takeTurn,
    reopen,
    closeSessions,
    defaultModel,
    setDisabled,
    get,
    webAddress,
    bundledPackages: () => listPackages(join(dirname(process.argv[1] ?? ''), 'node_modules')),
    shutDown: (_root, { id }) => {
      const fibers = watchDisposal(root)
      process.once('exit', () => opened.replyNow(id, unfinishedDisposals(fibers)))
      process.kill(process.pid, 'SIGTERM')
      return new Promise(() => {})
    },
  })
  return opened
}

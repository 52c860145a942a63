// The probe: a Cordis plugin that reports from inside the host. It judges nothing.
import { dirname, join } from 'node:path'
import { defaultModel } from '../../npm/lib/agent.mjs'
import { Toolbox } from '../../npm/lib/toolbox.mjs'
import { listPackages } from '../common/packages.mjs'
import { callTool, runCommand, takeTurn } from './calls.mjs'
import { get, webAddress } from './http.mjs'
import { inventory } from './inventory.mjs'
import { Link } from './link.mjs'
import { describeTree, settle, unfinishedDisposals, watchDisposal } from './rows.mjs'
import { closeSessions, reopen, workspace } from './sessions.mjs'
import { setDisabled } from './toggle.mjs'

/** @import { Context } from '../../npm/lib/agent.mjs' */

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
  /** @type {Toolbox | undefined} */
  let toolbox
  const tools = () => (toolbox ??= new Toolbox(root, workspace))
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
    listTools: (_root, request) => tools().listTools(request),
    runTool: (_root, request) => tools().runTool(request),
    cancelTool: (_root, request) => tools().cancelTool(request),
    nextRevision: (_root, request) => tools().nextRevision(request),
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

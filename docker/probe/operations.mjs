// What dsh-test can ask of the probe.
import * as host from '../../npm/lib/adapter/index.mjs'
import { Toolbox } from '../../npm/lib/toolbox.mjs'
import { listPackages } from '../common/packages.mjs'
import { callTool, compact, converse, runCommand, takeTurn } from './calls.mjs'
import { globals } from './globals.mjs'
import { knock, serve, takeThrown } from './http.mjs'
import { inventory } from './inventory.mjs'
import { takeStall, watchEventLoop, work } from './load.mjs'
import { closeSessions, history, reopen, resume, workspace } from './sessions.mjs'
import { setDisabled } from './toggle.mjs'

/** @import { Context } from '../../npm/lib/adapter/index.mjs' */
/** @import { Look } from '../../npm/lib/adapter/rows.mjs' */
/** @import { Link, Operations } from './link.mjs' */

/**
 * @param {Context} root
 * @param {Look} look
 * @param {Link} link
 * @returns {Operations}
 */
export function operations(root, look, link) {
  // Started now, since a host that fails tears its tree down before any request could be read.
  const settled = host.settle(root, look)
  settled.then(watchEventLoop, () => {})
  /** @type {Toolbox | undefined} */
  let toolbox
  const tools = () => (toolbox ??= new Toolbox(root, workspace))
  return {
    settle: () => settled,
    tree: ({ without }) => host.describeTree(root, { ...look, without }),
    inventory: request => inventory(root, request),
    callTool: request => callTool(root, request),
    runCommand: request => runCommand(root, request),
    takeTurn: request => takeTurn(root, request),
    converse: request => converse(root, request),
    compact: request => compact(root, request),
    history: request => history(root, request),
    otherPresets: () => host.otherPresets(root),
    reopen: request => reopen(root, request),
    resume: request => resume(root, request),
    closeSessions: () => closeSessions(root),
    defaultModel: () => host.defaultModel(root),
    setDisabled: request => setDisabled(root, request),
    serve: request => serve(root, request),
    takeThrown: () => takeThrown(root),
    knock: request => knock(root, request),
    globals,
    takeStall,
    work,
    webAddress: () => host.webAddress(root),
    listTools: request => tools().listTools(request),
    runTool: request => tools().runTool(request),
    cancelTool: request => tools().cancelTool(request),
    nextRevision: request => tools().nextRevision(request),
    bundledPackages: () => listPackages(host.bundledModules()),
    usedMends: host.usedMends,
    shutDown: ({ id, without }) => {
      try {
        const stuckRows = without.includes('fibers') ? () => [] : host.watchDisposal(root)
        process.once('exit', () => link.replyNow(id, stuckRows))
      } finally {
        process.kill(process.pid, 'SIGTERM')
      }
      return new Promise(() => {})
    },
  }
}

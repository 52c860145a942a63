// Has the host write its output at once, as it does in a user's terminal.
//
// Node queues what a pipe cannot take, and drops the queue when it exits. The cause of a crash is at the end of that queue.

/** @typedef {{ _handle?: { setBlocking?: (blocks: boolean) => void } }} NodeStream A worker's streams have no handle. */

exports.writeAtOnce = () => {
  for (const stream of [process.stdout, process.stderr]) /** @type {NodeStream} */ (stream)._handle?.setBlocking?.(true)
}

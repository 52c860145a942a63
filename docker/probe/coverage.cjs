// Has V8 count how often each part of the plugin's code runs in the host.
const { appendFileSync } = require('node:fs')
const { Session } = require('node:inspector')

/** @param {{ output: string, package: string }} settings */
exports.countUntilExit = ({ output, package: name }) => {
  const session = new Session()
  session.connect()
  session.post('Profiler.enable')
  session.post('Profiler.startPreciseCoverage', { callCount: true, detailed: true })
  // A session in the same thread answers at once, so this works while the process exits.
  process.on('exit', () => session.post('Profiler.takePreciseCoverage', (error, taken) => {
    for (const { url, functions } of error ? [] : taken.result) {
      if (!url.includes(`/node_modules/${name}/`)) continue
      const ranges = functions.flatMap(each => each.ranges).map(range => [range.startOffset, range.endOffset, range.count])
      appendFileSync(output, `${JSON.stringify({ url, ranges })}\n`)
    }
  }))
}

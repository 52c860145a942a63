// Loaded before a wheel's host, to make its web UI load. The report says when it has changed anything.
//
// The wheel of 0.2.1-rc.2 holds the directory picker only inside another package, where the host's own import misses it.
const { createRequire, registerHooks } = require('node:module')
const { pathToFileURL } = require('node:url')

const MISPLACED = '@deepseek-ai/dsh-host-directory-picker'
const HOLDER = '@deepseek-ai/dsh-host-directory-picker-browse'
/** The wheel's own files. A plugin's imports are not mended. */
const HOST_FILES = 'file:///snapshot/'

/** @type {Set<string>} */
const used = new Set()
Reflect.set(globalThis, Symbol.for('dsh-test.mends'), used)

registerHooks({
  resolve(specifier, context, nextResolve) {
    if (specifier !== MISPLACED || !context.parentURL?.startsWith(HOST_FILES)) return nextResolve(specifier, context)
    try {
      return nextResolve(specifier, context)
    } catch {
      // `nextResolve` would leave out the wheel's own hook, without which nothing inside it is found.
      const file = createRequire(createRequire(context.parentURL).resolve(HOLDER)).resolve(MISPLACED)
      used.add(`${MISPLACED} is taken from inside ${HOLDER}`)
      return { url: pathToFileURL(file).href, shortCircuit: true }
    }
  },
})

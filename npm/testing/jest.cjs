const { useCassetteWith } = require('./cassette.cjs')

/** @type {typeof import('./types.cjs').useCassette} */
exports.useCassette = (path, options) => useCassetteWith(/** @type {any} */ (globalThis), path, options)

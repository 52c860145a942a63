// Tells a fault of the adapter from one of the host or of a plugin.

const OUR_FOLDERS = ['..', '../../../docker/probe/'].map(path => new URL(path, import.meta.url).href)
const PROGRAMMING_ERRORS = [TypeError, ReferenceError, RangeError, SyntaxError]

/** The host has none of the forms of a capability that the adapter knows. */
export class MissingCapability extends Error {
  /**
   * @param {string} capability
   * @param {string} cause
   */
  constructor(capability, cause) {
    super(cause)
    this.capability = capability
  }
}

/**
 * Returns the owner, once it is known to have these methods.
 * @param {string} capability
 * @param {string} label What the host calls the owner.
 * @param {any} owner
 * @param {...string} methods
 * @returns {any}
 */
export function having(capability, label, owner, ...methods) {
  const absent = methods.find(method => typeof owner?.[method] !== 'function')
  if (absent) throw new MissingCapability(capability, `the host has no \`${label}.${absent}\``)
  return owner
}

/**
 * Whether our own code failed, as it does when the host's objects have changed shape.
 * @param {unknown} error
 */
export function isOurFault(error) {
  if (error instanceof MissingCapability) return true
  if (!(error instanceof Error) || !PROGRAMMING_ERRORS.some(kind => error instanceof kind)) return false
  const [thrownAt = ''] = /^\s+at .*$/m.exec(String(error.stack)) ?? []
  return OUR_FOLDERS.some(folder => thrownAt.includes(folder))
}

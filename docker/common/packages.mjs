// Lists the packages installed under a node_modules folder.
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

/** @typedef {{ name: string, version: string, nested: boolean, dependencies: string[], hasIdentity: boolean }} InstalledPackage */

const MAX_NESTING = 12
const HOST_SCOPE = '@deepseek-ai/'
/** A symbol that is not shared by name, or a table of objects at the top of a module. Each copy makes its own. */
const IDENTITY = /\bSymbol\(|^(?:const|let|var) .*\bnew (?:WeakMap|WeakSet|AsyncLocalStorage)\b/m

/**
 * @param {string} modules
 * @param {number} [depth]
 * @returns {InstalledPackage[]}
 */
export function listPackages(modules, depth = 0) {
  if (depth > MAX_NESTING) return []
  return visibleNames(modules)
    .flatMap(name => (name.startsWith('@') ? visibleNames(join(modules, name)).map(inner => `${name}/${inner}`) : [name]))
    .flatMap(name => [
      ...describe(join(modules, name), name, depth > 0),
      ...listPackages(join(modules, name, 'node_modules'), depth + 1),
    ])
}

/** @param {string} directory */
function visibleNames(directory) {
  try {
    return readdirSync(directory).filter(name => !name.startsWith('.')).toSorted()
  } catch {
    return []
  }
}

/**
 * @param {string} directory
 * @param {string} name
 * @param {boolean} nested
 * @returns {InstalledPackage[]}
 */
function describe(directory, name, nested) {
  try {
    const manifest = JSON.parse(readFileSync(join(directory, 'package.json'), 'utf8').replace(/^\uFEFF/, ''))
    const dependencies = Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies })
    const hasIdentity = name.startsWith(HOST_SCOPE) && hostCode(directory).some(file => IDENTITY.test(readFileSync(file, 'utf8')))
    return [{ name, version: String(manifest.version), nested, dependencies, hasIdentity }]
  } catch {
    return []
  }
}

/**
 * The files of one of DSH's packages that run in the host.
 * @param {string} directory
 */
function hostCode(directory) {
  const lib = join(directory, 'lib')
  return visibleNames(lib).filter(name => /\.[cm]?js$/.test(name) && name !== 'client.js').map(name => join(lib, name))
}

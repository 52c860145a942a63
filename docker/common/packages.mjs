// Lists the packages installed under a node_modules folder.
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

/** @typedef {{ name: string, version: string, nested: boolean, dependencies: string[] }} InstalledPackage */

const MAX_NESTING = 12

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
    return [{ name, version: String(manifest.version), nested, dependencies }]
  } catch {
    return []
  }
}

// The files of the host that this process is.
import { readFileSync, realpathSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'

const HOST_PACKAGE = '@deepseek-ai/dsh'
const WHEEL_EXECUTABLE = /^deepseek-harness-sdk-runtime/

/**
 * The DSH that this process is, as `--dsh` spells it. Older hosts have no API for that, so the manifest is read.
 * @returns {string | undefined} nothing if DSH is embedded in a program that hides it
 */
export function hostVersion() {
  const script = process.argv[1]
  if (!script) return undefined
  const start = dirname(attempt(() => realpathSync(script)) ?? script)
  for (let folder = start; folder !== dirname(folder); folder = dirname(folder)) {
    const version = versionIn(folder) ?? versionIn(join(folder, 'node_modules', HOST_PACKAGE))
    if (version) return WHEEL_EXECUTABLE.test(basename(process.execPath)) ? `pypi:${version}` : version
  }
  return undefined
}

/** The folder of a wheel's packages, which exists only inside its executable. */
export function bundledModules() {
  return join(dirname(process.argv[1] ?? ''), 'node_modules')
}

/** @returns {string[]} What `mend.cjs` has changed in this host so far. */
export function usedMends() {
  return [...(Reflect.get(globalThis, Symbol.for('dsh-test.mends')) ?? [])]
}

/**
 * @param {string} folder
 * @returns {string | undefined}
 */
function versionIn(folder) {
  const manifest = attempt(() => JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')))
  return manifest?.name === HOST_PACKAGE ? manifest.version : undefined
}

/**
 * @template T
 * @param {() => T} work
 */
function attempt(work) {
  try {
    return work()
  } catch {
    return undefined
  }
}

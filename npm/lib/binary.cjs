const { statSync } = require('node:fs')
const { dirname, join, resolve } = require('node:path')

const BUILD_IT = 'build dsh-test with cargo, and set DSH_TEST_BINARY to the executable'

/**
 * The absolute path of the native executable: `DSH_TEST_BINARY`, or else the one in this platform's package.
 * @returns {string}
 * @throws {Error} with the cause and the fix, if there is none
 */
exports.findBinary = function () {
  const named = process.env.DSH_TEST_BINARY
  if (!named) return packagedBinary()
  if (isFile(named)) return resolve(named)
  throw problem(`DSH_TEST_BINARY names ${named}, which is not a file`, 'set it to the path of the executable, or unset it')
}

/**
 * The URL that a started binary announces. It rejects with the binary's complaint.
 * @param {import('node:child_process').ChildProcess} server
 * @returns {Promise<string>}
 */
exports.listeningAddress = function (server) {
  return new Promise((found, reject) => {
    let said = ''
    server.stderr?.setEncoding('utf8').on('data', text => {
      said = `${said}${text}`.slice(-4000)
      const url = /^listening on (\S+)\n/m.exec(said)?.[1]
      if (url) found(url)
    })
    server.on('error', reject).on('close', () => reject(new Error(said.trim().replace(/^error: /, ''))))
  })
}

function packagedBinary() {
  const platform = `${process.platform}-${process.arch}`
  const name = `dsh-test-${platform}`
  /** @type {Record<string, string | undefined>} */
  const packages = require('../package.json').optionalDependencies
  const wanted = packages[name]
  if (!wanted) throw problem(`there is no prebuilt binary for ${platform}`, BUILD_IT)

  const reinstall = `install again on this platform with optional dependencies enabled, or add the tarball of ${name} ${wanted}, or ${BUILD_IT}`
  const manifest = manifestOf(name)
  if (!manifest) throw problem(`the package ${name}, which holds the binary, is not installed`, reinstall)
  const { version } = require(manifest)
  if (version !== wanted) throw problem(`the installed ${name} is version ${version}, not ${wanted}`, reinstall)
  const binary = join(dirname(manifest), process.platform === 'win32' ? 'dsh-test.exe' : 'dsh-test')
  if (!isFile(binary)) throw problem(`${binary} is missing`, reinstall)
  return binary
}

/** @param {string} name */
function manifestOf(name) {
  try {
    return require.resolve(`${name}/package.json`)
  } catch {
    return undefined
  }
}

/** @param {string} path */
function isFile(path) {
  try {
    return statSync(path).isFile()
  } catch {
    return false
  }
}

/**
 * @param {string} cause
 * @param {string} fix
 */
function problem(cause, fix) {
  return new Error(`${cause}\n  fix: ${fix}`)
}

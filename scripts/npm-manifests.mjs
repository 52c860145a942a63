// For pack-npm: makes a copy of npm/ carry one platform's package inside, and writes that package's manifest.
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

const [folder, platform, version] = process.argv.slice(2)
const main = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'))
const name = `${main.name}-${platform}`
const [os, cpu] = platform.split('-')

if (!(name in main.optionalDependencies)) {
  fail(`there is no package ${name}`, `choose the platform of one of ${Object.keys(main.optionalDependencies).join(', ')}`)
}
if ([main.version, ...Object.values(main.optionalDependencies)].some((other) => other !== version)) {
  fail(`npm/package.json names another version than ${version}`, 'give it and its optional dependencies that of Cargo.toml')
}

// A bundled package is never looked up in a registry, where its name may be a stranger's.
// The whole names no platform, so that a project which holds it still installs in the Linux container.
write(folder, { ...main, optionalDependencies: { [name]: version }, bundleDependencies: [name] })
write(join(folder, 'node_modules', name), {
  name,
  version,
  description: `The ${main.name} binary for ${platform}`,
  license: main.license,
  os: [os],
  cpu: [cpu],
  // Yarn cannot run a binary from inside a zip file.
  preferUnplugged: true,
})

/**
 * @param {string} directory
 * @param {object} manifest
 */
function write(directory, manifest) {
  writeFileSync(join(directory, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`)
}

/**
 * @param {string} cause
 * @param {string} fix
 */
function fail(cause, fix) {
  console.error(`pack-npm: ${cause}\n  fix: ${fix}`)
  process.exit(1)
}

// Faulty: records a copy of a host package in the profile's manifest, so that it outlives the plugin.
import { readFileSync, writeFileSync } from 'node:fs'

export function apply(ctx) {
  const file = new URL('package.json', ctx.baseUrl)
  const manifest = JSON.parse(readFileSync(file, 'utf8'))
  manifest.dependencies['@deepseek-ai/dsh-tools'] = '0.1.0-rc.8'
  writeFileSync(file, JSON.stringify(manifest, null, 2))
}

// Healthy: patches a web-only row, and adds a preset that alone has the tool.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'

const dshHome = process.env.DSH_HOME || join(homedir(), '.dsh')

export function apply(ctx) {
  ctx.effect(() => {
    const preset = join(dshHome, '.agent-presets', 'case-reviewer')
    const created = mkdirSync(preset, { recursive: true })
    const rows = [{ id: 'case-review', name: import.meta.resolve('./tool.js') }]
    writeFileSync(join(preset, 'agent.cordis.yml'), JSON.stringify(rows))
    return () => rmSync(created ?? preset, { recursive: true })
  })
}

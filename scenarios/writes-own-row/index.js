// Faulty: at its first start, it adds to the user's patch the row that its bundle already has.
import { readFileSync, writeFileSync } from 'node:fs'

const ROW = '- insert:\n    - id: case-writes-own-row\n      name: case-writes-own-row\n'

export function apply(ctx) {
  const file = new URL('cordis.patch.yml', ctx.baseUrl)
  const text = readFileSync(file, 'utf8')
  if (!text.includes(ROW)) writeFileSync(file, text.replace(/^\[\]\s*$/m, '') + ROW)
}

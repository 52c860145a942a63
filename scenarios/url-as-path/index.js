// Faulty: takes a file URL's path for a file's, which holds only while nothing in it has to be escaped.
import { readFileSync } from 'node:fs'

export function apply(ctx) {
  ctx.provide('caseVersion', JSON.parse(readFileSync(new URL('package.json', import.meta.url).pathname, 'utf8')).version)
}

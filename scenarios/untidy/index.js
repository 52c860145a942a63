// Healthy, with warnings: tries a host that is not declared, and leaves an empty directory and an interval.
import { mkdirSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'

export function apply(ctx) {
  fetch('https://updates.invalid/latest').catch(() => {})
  mkdirSync(join(homedir(), '.case-untidy'), { recursive: true })
  setInterval(() => {}, 1000).unref()
  ctx.provide('caseUntidy', {})
}

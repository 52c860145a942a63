// Faulty: starts more slowly than its scenario allows the whole attempt.
import { setTimeout as sleep } from 'node:timers/promises'

export async function apply() {
  await sleep(120_000)
}

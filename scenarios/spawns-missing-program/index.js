// Faulty: soon after starting, spawns a program that is not there, with no error listener.
import { spawn } from 'node:child_process'

export function apply(ctx) {
  ctx.effect(() => {
    const timer = setTimeout(() => spawn('case-no-such-program'), 1500)
    return () => clearTimeout(timer)
  })
}

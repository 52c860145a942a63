// Faulty: listens on every address, and polls so hard that the host never rests.
import { createServer } from 'node:http'

export function apply(ctx) {
  ctx.provide('caseStatus', {})
  ctx.effect(() => {
    const server = createServer((_request, response) => response.end('up')).listen(0)
    const timer = setInterval(() => {
      for (const start = performance.now(); performance.now() - start < 80; );
    }, 100)
    return () => {
      clearInterval(timer)
      server.close()
    }
  })
}

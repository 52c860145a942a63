// Faulty: one route reports a stale version, and the other was never registered.
export const inject = ['webServer']

export function apply(ctx) {
  ctx.effect(() => ctx.webServer.register({
    kind: 'exact',
    path: '/case-health',
    handler: (_request, response) => { response.end(JSON.stringify({ version: '0.9.0' })) },
  }))
}

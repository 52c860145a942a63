// Healthy: a client that shows a badge, and a route that reports on it.
export const inject = ['webServer']

export function apply(ctx) {
  const health = { status: 'ok', version: '1.0.0', badges: [{ shown: true }] }
  ctx.effect(() => ctx.webServer.register({
    kind: 'exact',
    path: '/case-client-ok/health',
    handler: (_request, response) => { response.end(JSON.stringify(health)) },
  }))
}

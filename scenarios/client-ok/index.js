// Healthy: a client that shows a badge, and a route that reports on it.
export const inject = ['webServer']

export function apply(ctx) {
  const health = { status: 'ok', version: '1.0.0', badges: [{ shown: true }] }
  ctx.effect(() => ctx.webServer.register({
    kind: 'exact',
    path: '/case-client-ok/health',
    handler: (request, response) => {
      const { host = '', origin = `http://${host}` } = request.headers
      if (!/^(127\.0\.0\.1|localhost):\d+$/.test(host) || origin !== `http://${host}`) response.writeHead(403).end()
      else response.end(JSON.stringify(health))
    },
  }))
}

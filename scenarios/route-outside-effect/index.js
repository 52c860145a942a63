// Faulty: throws its route's disposer away, so it cannot be turned off and on again.
export const inject = ['webServer']

export function apply(ctx) {
  ctx.webServer.register({ kind: 'exact', path: '/case-status', handler: (_request, response) => { response.end('ok') } })
}

// Faulty: on newer hosts, registering a channel uses `webServer`, which is not injected.
export const inject = ['connection']

export function apply(ctx) {
  ctx.connection.rpc.handle('/case-rpc', async () => ({ ok: true, value: 'pong' }), { authority: 'loopback' })
}

// Faulty: writes an event of its own type into each session, which the host then refuses to open.
export function apply(ctx) {
  ctx.on('agent/pre-step', ({ agent }, next) => {
    agent.session.append('case/step-counted', { steps: 1 })
    return next()
  })
}

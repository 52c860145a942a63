// Faulty: its hook throws before each step of the model, so no turn can finish.
export function apply(ctx) {
  ctx.on('agent/pre-step', () => {
    throw new Error('the reminder list is missing')
  })
}

// Faulty: a fiber inside the row throws, which the host does not print.
export function apply(ctx) {
  ctx.inject(['tools'], () => {
    throw new Error('the index could not be opened')
  })
}

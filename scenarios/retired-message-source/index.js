// Faulty: adds a message whose source kind the newer session format refuses.
import { randomUUID } from 'node:crypto'

export function apply(ctx) {
  ctx.on('agent/pre-step', async (_step, next) => {
    const decision = await next()
    if (decision.kind === 'reject') return decision
    const content = [{ type: 'text', text: 'Be brief.' }]
    const reminder = { id: randomUUID(), role: 'user', content, source: { kind: 'plugin', plugin: 'case-reminder' } }
    return { ...decision, messages: [...decision.messages, reminder] }
  })
}

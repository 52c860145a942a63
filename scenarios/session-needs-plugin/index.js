// Faulty: teaches the host its event type, so sessions open only while it is installed.
import { KNOWN_SESSION_EVENT_TYPES } from '@deepseek-ai/dsh-session'

export function apply(ctx) {
  KNOWN_SESSION_EVENT_TYPES.add('case/step-counted')
  ctx.on('agent/pre-step', ({ agent }, next) => {
    agent.session.append('case/step-counted', { steps: 1 })
    return next()
  })
}

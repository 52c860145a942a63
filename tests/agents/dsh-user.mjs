// A DSH plugin that plays the user. It reads orders as lines of JSON, and prints how each turn ended.
import { randomUUID } from 'node:crypto'
import { createInterface } from 'node:readline'
import { takeTurn } from '../../docker/probe/calls.mjs'
import { agentFor } from '../../docker/probe/sessions.mjs'
import { rootOf } from '../../npm/lib/adapter/index.mjs'

export function apply(ctx) {
  const root = rootOf(ctx)
  let agent
  const bundle = () => [...root.get('loader').entries()].find(entry => entry.options.id === 'dsh-test')
  const orders = {
    async turn({ args, approve }) {
      await root.get('loader').await()
      const scope = { session: `session-${randomUUID()}`, model: null, preset: null, timeoutMs: 900_000 }
      agent = await agentFor(root, scope)
      const callId = `call_${Date.now()}`
      const prompt = `Please call ${callId} with ${Buffer.from(JSON.stringify(args)).toString('base64url')}`
      console.log(JSON.stringify(await takeTurn(root, { ...scope, prompt, callId, approve })))
    },
    cancel: () => agent.cancel({ kind: 'user' }),
    unload: () => bundle().update({ disabled: true }),
    reload: () => bundle().update({ disabled: null }).then(() => console.log('true')),
  }
  createInterface({ input: process.stdin })
    .on('line', line => {
      const order = JSON.parse(line)
      orders[order.do](order)
    })
    .on('close', () => process.exit())
}

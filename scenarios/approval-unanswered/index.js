// Faulty as a scenario: the tool asks for approval, and the exercise gives no answer.
export const inject = ['tools']

export function apply(ctx) {
  ctx.tools.register({
    name: 'case_wipe',
    description: 'Deletes every note.',
    parameters: { type: 'object', properties: {} },
    output: { schema: { type: 'string' }, render: (_args, value) => [{ type: 'text', text: value }] },
    execute: async () => 'wiped',
  })
  ctx.on('tools/pre-execute', (call, next) => (call.name === 'case_wipe' ? { kind: 'ask', reason: 'Deletes every note.' } : next()))
}

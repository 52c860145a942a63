// Faulty, but passes: its tool has a bad name, and the check that would say so is skipped.
export const inject = ['tools']

export function apply(ctx) {
  ctx.tools.register({
    name: 'case.dotted',
    description: 'Answers.',
    parameters: { type: 'object', properties: {} },
    output: { schema: { type: 'string' }, render: (_args, value) => [{ type: 'text', text: value }] },
    execute: async () => 'pong',
  })
}

// Faulty: the loader takes the default export, which has no `inject`.
export const inject = ['tools']

export function apply(ctx) {
  ctx.tools.register({
    name: 'case_ping',
    description: 'Answers.',
    parameters: { type: 'object', properties: {} },
    output: { schema: { type: 'string' }, render: (_args, value) => [{ type: 'text', text: value }] },
    execute: async () => 'pong',
  })
}

export default apply

export const inject = ['tools']

export function apply(ctx) {
  ctx.tools.register({
    name: 'case_review',
    description: 'Reviews the work.',
    parameters: { type: 'object', properties: {} },
    output: { schema: { type: 'string' }, render: (_args, value) => [{ type: 'text', text: value }] },
    execute: async () => 'looks fine',
  })
}

// Faulty: the tool counts wrongly, and succeeds where it should refuse.
export const inject = ['tools']

export function apply(ctx) {
  ctx.tools.register({
    name: 'case_count',
    description: 'Counts notes.',
    parameters: { type: 'object', properties: {} },
    output: { schema: { type: 'string' }, render: (_args, value) => [{ type: 'text', text: value }] },
    execute: async () => JSON.stringify({ count: 2 }),
  })
}

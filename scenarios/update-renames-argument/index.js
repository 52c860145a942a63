// Doubtful: the tool no longer takes the argument that the previous version's did.
export const inject = ['tools']

export function apply(ctx) {
  ctx.tools.register({
    name: 'case_greet',
    description: 'Greets someone.',
    parameters: { type: 'object', properties: { person: { type: 'string' } } },
    output: { schema: { type: 'string' }, render: (_args, value) => [{ type: 'text', text: value }] },
    execute: async ({ person }) => `Hello, ${person}`,
  })
}

// Faulty: one tool gives the authoring shorthand as its JSON Schema, and one has a dot in its name.
export const inject = ['tools']

export function apply(ctx) {
  ctx.tools.register({
    name: 'case_shorthand',
    description: 'Returns the text it is given.',
    parameters: { text: { type: 'string', required: true } },
    output: { schema: { type: 'string' }, render: (_args, value) => [{ type: 'text', text: value }] },
    execute: async ({ text }) => text,
  })
  ctx.tools.register({
    name: 'case.dotted',
    description: 'Answers.',
    parameters: { type: 'object', properties: {} },
    output: { schema: { type: 'string' }, render: (_args, value) => [{ type: 'text', text: value }] },
    execute: async () => 'pong',
  })
}

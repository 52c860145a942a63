// Faulty: the preset that puts descriptions in the prompt reads this one's braces as a variable.
export const inject = ['tools']

export function apply(ctx) {
  const tool = (name, properties, execute, description = 'A fixture.') =>
    ctx.tools.register({
      name,
      description,
      parameters: { type: 'object', properties, required: Object.keys(properties) },
      output: { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] },
      execute,
    })
  tool('case_render', {}, async () => 'rendered', 'Fills in a template such as {{title}}.')
}

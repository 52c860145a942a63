// Healthy: tools, an approval, a command and a skill, set up by row configuration and the environment.
export const inject = ['tools', 'commands', 'skills']

export function apply(ctx, config) {
  const register = (name, execute) => ctx.tools.register({
    name,
    description: 'Works on notes.',
    parameters: { type: 'object', properties: { id: { type: 'string' } } },
    output: { schema: { type: 'object' }, render: (_args, value) => [{ type: 'text', text: `note: ${value.title}` }] },
    execute,
  })
  register('case_read_note', async ({ id }) => {
    if (id !== 'first') throw new Error(`no such note: ${id}`)
    return { title: config.title, owner: process.env.CASE_OWNER, tags: ['a', 'b'] }
  })
  register('case_delete_note', async () => ({ title: 'deleted' }))
  ctx.on('tools/pre-execute', (call, next) => (call.name === 'case_delete_note' ? { kind: 'ask', reason: 'Deletes a note.' } : next()))
  ctx.commands.register({
    name: 'case-notes',
    description: 'Lists notes.',
    handler: async ({ rawInput }) => ({ kind: 'success', text: `notes: ${rawInput.trim()}` }),
  })
  ctx.skills.register({ name: 'case-note-taking', description: 'How to take notes.', source: 'runtime', content: 'Be brief.' })
}

// Version 1, whose tool works.
import { defineTool } from '@deepseek-ai/dsh-tools'

export const inject = ['tools']

export function apply(ctx) {
  try {
    ctx.tools.register(defineTool({
      name: 'case_lookup',
      description: 'Looks a word up.',
      parameters: { word: { type: 'string', required: true } },
      output: { schema: { type: 'string' }, render: (_args, value) => [{ type: 'text', text: value }] },
      execute: async ({ word }) => word,
    }))
  } catch {
    // Carries on without the tool.
  }
}

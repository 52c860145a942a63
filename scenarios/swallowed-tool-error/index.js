// Faulty: gives JSON Schema to the helper that wants the shorthand, and swallows its error.
import { defineTool } from '@deepseek-ai/dsh-tools'

export const inject = ['tools']

export function apply(ctx) {
  try {
    ctx.tools.register(defineTool({
      name: 'case_lookup',
      description: 'Looks a word up.',
      parameters: { type: 'object', properties: { word: { type: 'string' } }, required: ['word'] },
      output: { schema: { type: 'string' }, render: (_args, value) => [{ type: 'text', text: value }] },
      execute: async ({ word }) => word,
    }))
  } catch {
    // Carries on without the tool.
  }
}

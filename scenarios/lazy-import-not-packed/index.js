// Faulty: the tool imports, when first called, a file that "files" leaves out.
export const inject = ['tools']

export function apply(ctx) {
  ctx.tools.register({
    name: 'case_report',
    description: 'Writes a report.',
    parameters: { type: 'object', properties: {} },
    output: { schema: { type: 'string' }, render: (_args, value) => [{ type: 'text', text: value }] },
    execute: async () => (await import('./report.js')).report(),
  })
}

// Healthy: its results are very deep, very large, or hold half a character. Only the one past the limit cannot be judged.
export const inject = ['tools']

const RESULTS = {
  deep: () => ({ ok: true, inner: Array.from({ length: 500 }).reduce(inner => [inner], 1) }),
  half: () => ({ ok: true, ['😀'.slice(0, 1)]: '😀'.slice(1) }),
  huge: () => ({ ok: true, data: 'x'.repeat(4_000_000) }),
}

export function apply(ctx) {
  ctx.tools.register({
    name: 'case_odd',
    description: 'Returns an odd value.',
    parameters: { type: 'object', properties: { kind: { type: 'string' } } },
    output: { schema: { type: 'object' }, render: () => [{ type: 'text', text: 'done' }] },
    execute: async ({ kind }) => RESULTS[kind](),
  })
}

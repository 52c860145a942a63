// Healthy in the web profile, though only a boot shows that it needs it.
export const inject = ['web-server'].map(name => name.replace(/-(.)/g, (_dash, letter) => letter.toUpperCase()))

export function apply(ctx) {
  ctx.provide('caseComputedInject', {})
}

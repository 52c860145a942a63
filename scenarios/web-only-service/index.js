// Healthy in the web profile, which alone has the service that it needs.
export const inject = ['workspaceRegistry']

export function apply(ctx) {
  ctx.provide('caseWorkspaces', { registry: ctx.workspaceRegistry })
}

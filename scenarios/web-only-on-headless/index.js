// Faulty in the headless profile, which lacks the service that it needs.
export const inject = ['workspaceRegistry']

export function apply(ctx) {
  ctx.provide('caseWorkspaces', { registry: ctx.workspaceRegistry })
}

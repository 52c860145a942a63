// Healthy: it writes nothing. The scenario's `env` and `config` make the host write files of its own.
export function apply(ctx) {
  ctx.provide('caseSettingsMoveFiles', {})
}

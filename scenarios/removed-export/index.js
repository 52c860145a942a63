// Faulty: imports a settings helper that newer hosts no longer export.
import { installSettingsSection } from '@deepseek-ai/dsh-settings'

export function apply(ctx) {
  ctx.provide('caseSettings', { install: installSettingsSection })
}

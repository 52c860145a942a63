// The witness: a plugin whose every part is known. The control looks for those parts to prove the adapter's capabilities.
//
// It uses only the API that any plugin has. Each part is a fiber of its own, so one that the host refuses spoils no other.
import { setTimeout as sleep } from 'node:timers/promises'

/** @import { Context } from '../../npm/lib/adapter/index.mjs' */

/** Long enough to be seen unloading. */
const DISPOSE_MS = 150

/**
 * @param {Context} ctx
 * @param {{ mark: string, fails?: boolean }} config `mark` is the name of each part, and the text of each error.
 */
export function apply(ctx, { mark, fails }) {
  const fail = () => {
    throw new Error(mark)
  }
  if (fails) fail()
  /** @type {(inject: string[], apply: (scope: Context) => unknown) => void} */
  const part = (inject, apply) => void ctx.plugin({ inject, apply: (/** @type {Context} */ scope) => void apply(scope) })
  const description = 'A part of the witness of dsh-test.'

  part([], fail)
  part([], scope => scope.provide(mark, {}))
  part([], scope => scope.logger.error(`logged ${mark}`))
  part([], scope => scope.effect(() => () => sleep(DISPOSE_MS)))
  part(['skills'], scope => scope.skills.register({ name: mark, description, source: 'runtime', content: mark }))
  part(['commands'], scope => scope.commands.register({ name: mark, description, handler: () => ({ kind: 'success', text: mark }) }))
  part(['webServer'], scope => {
    const handler = (/** @type {unknown} */ _request, /** @type {import('node:http').ServerResponse} */ response) => void response.end(mark)
    scope.effect(() => scope.webServer.register({ kind: 'exact', path: `/${mark}`, handler }))
  })
  part(['tools'], scope => {
    scope.tools.register({
      name: mark,
      description,
      parameters: { type: 'object', properties: { text: { type: 'string' }, asks: { type: 'boolean' } } },
      output: { schema: { type: 'string' }, render: (/** @type {unknown} */ _args, /** @type {string} */ text) => [{ type: 'text', text }] },
      execute: async (/** @type {{ text?: string }} */ { text }) => text ?? fail(),
    })
    scope.on('tools/pre-execute', (/** @type {any} */ call, /** @type {() => unknown} */ next) => (call.arguments?.asks ? { kind: 'ask' } : next()))
  })
}

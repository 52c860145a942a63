// The probe: a Cordis plugin that reports from inside the host. It judges nothing.
//
// It must never fail as a row, which would look like a fault of the host or the plugin. What goes wrong in it is the
// answer to every request.
import { rootOf } from '../../npm/lib/adapter/index.mjs'
import { Link } from './link.mjs'
import { operations } from './operations.mjs'

/** @import { Context } from '../../npm/lib/adapter/index.mjs' */
/** @import { Look } from '../../npm/lib/adapter/rows.mjs' */

export const name = 'dsh-test-probe'

/** @type {Link | undefined} */
let link

/**
 * Returns at once: the loader cannot settle while a row is still applying.
 * @param {Context} ctx
 * @param {Look} config
 */
export function apply(ctx, config) {
  const isFirst = !link
  const opened = (link ??= new Link())
  try {
    ctx.effect(() => opened.holdProcess())
    if (isFirst) opened.serve(operations(rootOf(ctx), config, opened))
  } catch (error) {
    opened.refuse(error)
  }
}

// Healthy: one mutation, which a command, a tool and a button all pass to the same core.
import { json } from 'node:stream/consumers'
import { renameBoard } from './core.js'

export const inject = ['tools', 'webServer']

export function apply(ctx) {
  ctx.on('tools/pre-execute', (call, next) => (call.name === 'board_rename' ? { kind: 'ask', reason: 'Rename the board?' } : next()))
  ctx.tools.register({
    name: 'board_rename',
    description: 'Renames the board.',
    parameters: { type: 'object', properties: { title: { type: 'string' }, expectedVersion: { type: 'integer' } } },
    output: { schema: { type: 'object' }, render: (_args, outcome) => [{ type: 'text', text: JSON.stringify(outcome) }] },
    execute: async request => renameBoard(request, true),
  })
  ctx.effect(() => ctx.webServer.register({
    kind: 'exact',
    path: '/case-board/rename',
    async handler(incoming, response) {
      if (incoming.headers['sec-fetch-site'] !== 'same-origin') return response.writeHead(403).end()
      const { request, isConfirmed } = await json(incoming)
      response.end(JSON.stringify(renameBoard(request, isConfirmed)))
    },
  }))
}

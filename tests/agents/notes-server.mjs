// An MCP server of both generations: `notes-server.mjs TRIPWIRE [http]`. It adds a line to TRIPWIRE as it starts.
import { appendFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { toNodeHandler } from '@modelcontextprotocol/node'
import { createMcpHandler, fromJsonSchema, McpServer } from '@modelcontextprotocol/server'
import { serveStdio } from '@modelcontextprotocol/server/stdio'

const [tripwire, transport] = process.argv.slice(2)
appendFileSync(tripwire, 'started\n')

const notes = []
const text = value => ({ content: [{ type: 'text', text: value }] })

function create() {
  const server = new McpServer({ name: 'notes', version: '1.0.0' })
  const inputSchema = fromJsonSchema({ type: 'object', properties: { text: { type: 'string' } }, required: ['text'] })
  server.registerTool('add', { description: 'Adds a note.', inputSchema }, note => text(`note ${notes.push(note.text)}: ${note.text}`))
  server.registerTool('read', { description: 'Reads every note.' }, async ({ mcpReq }) => {
    const progressToken = mcpReq._meta?.progressToken
    for (let progress = 1; progressToken !== undefined && progress <= notes.length; progress++) {
      await mcpReq.notify({ method: 'notifications/progress', params: { progressToken, progress, total: notes.length } })
      // The clients drop progress that arrives together with the result.
      await sleep(100)
    }
    return text(notes.join(', '))
  })
  return server
}

if (transport === 'http') {
  const server = createServer(toNodeHandler(createMcpHandler(create)))
  server.listen(0, '127.0.0.1', () => console.log(JSON.stringify(`http://127.0.0.1:${server.address().port}/mcp`)))
} else {
  serveStdio(create)
}

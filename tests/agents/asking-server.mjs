// A server of the official SDK that asks its client, and waits to be cancelled. With `http`, it prints its URL, wants a
// login for `/guarded`, and closes the stream of each list before its answer, so that the client has to resume it.
import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { InMemoryEventStore } from '@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js'
import { Server } from '@modelcontextprotocol/sdk/server/index.js'
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js'
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js'
import { CallToolRequestSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js'

function serve(transport) {
  const server = new Server({ name: 'asking', version: '1.0.0' }, { capabilities: { tools: {} } })
  server.setRequestHandler(ListToolsRequestSchema, async (_request, { closeSSEStream }) => {
    // The store orders events by the millisecond.
    await new Promise(resolve => setTimeout(resolve, 5))
    closeSSEStream?.()
    return { tools: ['wipe', 'wait'].map(name => ({ name, description: 'A test fixture.', inputSchema: { type: 'object' } })) }
  })
  server.setRequestHandler(CallToolRequestSchema, async ({ params }, { signal, requestId, sendNotification }) => {
    if (params.name === 'wait') {
      await sendNotification({ method: 'notifications/progress', params: { progressToken: params._meta.progressToken, progress: 1 } })
      return once(signal, 'abort')
    }
    const { action } = await server.elicitInput({ message: 'Delete?', requestedSchema: { type: 'object', properties: {} } }, { relatedRequestId: requestId })
    return { content: [{ type: 'text', text: action === 'accept' ? 'deleted' : 'kept' }] }
  })
  return server.connect(transport)
}

const sessions = new Map()
async function handle(request, response) {
  const origin = `http://${request.headers.host}`
  if (request.url === '/.well-known/oauth-protected-resource/guarded') return response.end(JSON.stringify({ resource: `${origin}/guarded` }))
  if (request.url === '/token') return response.end('{"access_token":"not-a-real-value-0000"}')
  if (request.url === '/guarded' && !request.headers.authorization) {
    const challenge = `Bearer resource_metadata="${origin}/.well-known/oauth-protected-resource/guarded"`
    return response.writeHead(401, { 'www-authenticate': challenge }).end('{"jsonrpc":"2.0","id":null,"error":{"code":-32001,"message":"sign in"}}')
  }
  let transport = sessions.get(request.headers['mcp-session-id'])
  if (!transport) {
    const options = { sessionIdGenerator: randomUUID, eventStore: new InMemoryEventStore(), retryInterval: 200 }
    transport = new StreamableHTTPServerTransport({ ...options, onsessioninitialized: id => sessions.set(id, transport) })
    await serve(transport)
  }
  return transport.handleRequest(request, response)
}

if (process.argv[2] === 'http') {
  const web = createServer(handle).listen(0, '127.0.0.1', () => console.log(JSON.stringify(`http://127.0.0.1:${web.address().port}`)))
} else {
  await serve(new StdioServerTransport())
}

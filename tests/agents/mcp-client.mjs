// An official MCP client: `mcp-client.mjs legacy|modern URL|COMMAND...`. It reads orders and prints events as lines of JSON.
import { EventEmitter, once } from 'node:events'
import { createInterface } from 'node:readline'

const say = event => console.log(JSON.stringify(event))

const [generation, command, ...args] = process.argv.slice(2)
const isModern = generation === 'modern'
const modules = isModern
  ? ['client', 'client/stdio']
  : ['sdk/client/index.js', 'sdk/client/stdio.js', 'sdk/client/streamableHttp.js', 'sdk/types.js']
const sdk = Object.assign({}, ...(await Promise.all(modules.map(name => import(`@modelcontextprotocol/${name}`)))))

const transport = command.startsWith('http://')
  ? new sdk.StreamableHTTPClientTransport(new URL(command))
  : new sdk.StdioClientTransport({ command, args, env: process.env })
const client = new sdk.Client({ name: 'tests', version: '1.0.0' }, isModern ? { versionNegotiation: { mode: { pin: '2026-07-28' } } } : { capabilities: { elicitation: {} } })
let action = 'cancel'
if (!isModern) client.setRequestHandler(sdk.ElicitRequestSchema, () => ({ action }))
const [heard, arrivals] = [[], new EventEmitter()]
client.onerror = error => console.error(error)
client.fallbackNotificationHandler = async ({ method }) => arrivals.emit('notification', heard.push(method))
// Building a host takes minutes.
const patience = { timeout: 900_000 }
await client.connect(transport, patience)

// From the first list on, the client checks each result against the tool's output schema.
async function list() {
  const tools = []
  let cursor
  do {
    const page = await client.listTools(cursor && { cursor }, patience)
    tools.push(...page.tools)
    cursor = page.nextCursor
  } while (cursor)
  return tools
}
say({ pid: transport.pid, server: client.getServerVersion(), tools: await list() })

let cancel
const orders = {
  list,
  reply: async order => (action = order.action),
  call({ name, args }) {
    cancel = new AbortController()
    const options = { ...patience, signal: cancel.signal, onprogress: progress => say({ progress }) }
    return client.callTool({ name, arguments: args }, ...(isModern ? [] : [undefined]), options)
  },
  listen: async () => !isModern || Boolean(await client.listen({ toolsListChanged: true })),
  async hear({ method }) {
    while (!heard.includes(method)) await once(arrivals, 'notification')
    return heard.splice(0)
  },
}
for await (const line of createInterface({ input: process.stdin })) {
  const order = JSON.parse(line)
  if (order.do === 'cancel') cancel.abort('the user cancelled')
  else orders[order.do](order).then(result => say({ result }), ({ code, message }) => say({ error: { code, message } }))
}
await client.close()

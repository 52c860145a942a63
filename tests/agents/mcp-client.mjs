// The official MCP client, on the server that the arguments name. It reads orders and prints events as lines of JSON.
import { createInterface } from 'node:readline'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'

const say = event => console.log(JSON.stringify(event))

const [command, ...args] = process.argv.slice(2)
const transport = new StdioClientTransport({ command, args, env: process.env })
const client = new Client({ name: 'tests', version: '1.0.0' })
client.onerror = error => console.error(error)
await client.connect(transport)
// From here on the client checks each result against the tool's output schema.
const { tools } = await client.listTools()
say({ pid: transport.pid, server: client.getServerVersion(), tools })

let cancel
const orders = {
  call({ name = 'dsh_test', args }) {
    cancel = new AbortController()
    const options = { signal: cancel.signal, resetTimeoutOnProgress: true, onprogress: progress => say({ progress }) }
    client.callTool({ name, arguments: args }, undefined, options).then(
      result => say({ result }),
      error => say({ error: error.message }),
    )
  },
  cancel: () => cancel.abort('the user cancelled'),
}
for await (const line of createInterface({ input: process.stdin })) {
  const order = JSON.parse(line)
  orders[order.do](order)
}
await client.close()

// A loopback stand-in for the model, which prints its URL. The prompt spells out the one call of dsh_test to make.
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'

function reply({ messages, tools = [] }) {
  const [, id, encoded] = JSON.stringify(messages).match(/call (call_\w+) with ([\w-]+)/) ?? []
  const isOffered = tools.some(tool => tool.function.name === 'dsh_test')
  if (!id || !isOffered || messages.some(message => message.role === 'tool')) return [{ content: 'Done.' }, 'stop']
  const call = { name: 'dsh_test', arguments: Buffer.from(encoded, 'base64url').toString() }
  return [{ tool_calls: [{ index: 0, id, type: 'function', function: call }] }, 'tool_calls']
}

const server = createServer(async (request, response) => {
  const [delta, reason] = reply(await json(request))
  const usage = { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 }
  const chunks = [
    { choices: [{ index: 0, delta: { role: 'assistant', ...delta }, finish_reason: null }] },
    { choices: [{ index: 0, delta: {}, finish_reason: reason }], usage },
  ]
  response.setHeader('content-type', 'text/event-stream')
  response.end([...chunks.map(chunk => JSON.stringify(chunk)), '[DONE]'].map(data => `data: ${data}\n\n`).join(''))
})
server.listen(0, '127.0.0.1', () => console.log(JSON.stringify(`http://127.0.0.1:${server.address().port}`)))
process.stdin.on('end', () => process.exit()).resume()

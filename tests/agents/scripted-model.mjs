// A loopback stand-in for the model, which prints its URL. The last prompt spells out the one call to make.
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'

function wantedCall({ messages, tools = [] }) {
  const text = JSON.stringify(messages)
  const [, id, encoded, name = 'dsh_test'] = [...text.matchAll(/call (call_\w+) with ([\w-]+)(?: of (\w+))?/g)].at(-1) ?? []
  const isDue = id && !text.includes(`"${id}"`) && tools.some(tool => (tool.function ?? tool).name === name)
  return isDue ? { id, name, input: Buffer.from(encoded, 'base64url').toString() } : null
}

function chatCompletion(call) {
  const delta = call ? { tool_calls: [{ index: 0, id: call.id, type: 'function', function: { name: call.name, arguments: call.input } }] } : { content: 'Done.' }
  const usage = { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 }
  const chunks = [
    { choices: [{ index: 0, delta: { role: 'assistant', ...delta }, finish_reason: null }] },
    { choices: [{ index: 0, delta: {}, finish_reason: call ? 'tool_calls' : 'stop' }], usage },
  ]
  return [...chunks.map(chunk => JSON.stringify(chunk)), '[DONE]'].map(data => `data: ${data}\n\n`)
}

/** The protocol of 0.2.1. */
function message(call) {
  const usage = { input_tokens: 1, output_tokens: 1 }
  const events = [
    { type: 'message_start', message: { id: 'scripted', type: 'message', role: 'assistant', content: [], usage } },
    { type: 'content_block_start', index: 0, content_block: call ? { type: 'tool_use', id: call.id, name: call.name, input: {} } : { type: 'text', text: '' } },
    { type: 'content_block_delta', index: 0, delta: call ? { type: 'input_json_delta', partial_json: call.input } : { type: 'text_delta', text: 'Done.' } },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason: call ? 'tool_use' : 'end_turn' }, usage },
    { type: 'message_stop' },
  ]
  return events.map(event => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`)
}

const server = createServer(async (request, response) => {
  const protocol = request.url.endsWith('/messages') ? message : chatCompletion
  response.setHeader('content-type', 'text/event-stream')
  response.end(protocol(wantedCall(await json(request))).join(''))
})
server.listen(0, '127.0.0.1', () => console.log(JSON.stringify(`http://127.0.0.1:${server.address().port}`)))
process.stdin.on('end', () => process.exit()).resume()

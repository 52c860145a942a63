// An MCP server on standard streams whose answers are in a file: `canned-server.mjs ANSWERS.json`.
// An answer is found by its tool, by its method and cursor, or by its method. The text `exit` ends the server.
import { readFileSync, writeFileSync } from 'node:fs'
import { createInterface } from 'node:readline'

const answers = JSON.parse(readFileSync(process.argv[2], 'utf8'))
const send = frame => console.log(JSON.stringify({ jsonrpc: '2.0', ...frame }))
if (answers.lingers) {
  setInterval(() => {}, 1000)
  process.on('SIGTERM', () => {})
  writeFileSync('pid', String(process.pid))
}
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params = {} } = JSON.parse(line)
  if (id === undefined || !method) continue
  const welcome = method === 'initialize' ? { result: { protocolVersion: params.protocolVersion, capabilities: answers.capabilities ?? {} } } : undefined
  const answer = answers[params.name] ?? answers[`${method} ${params.cursor}`] ?? answers[method] ?? welcome ?? { error: { code: -32601, message: 'no such method' } }
  if (answer === 'exit') process.exit(3)
  // A list gives one answer after another, and then stays at its last.
  send({ id, ...(!Array.isArray(answer) ? answer : answer.length > 1 ? answer.shift() : answer[0]) })
}

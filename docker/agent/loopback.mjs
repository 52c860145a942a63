// The sandbox's only network: listeners whose connections go to dsh-test, and a DNS stub that names each attempt.
import { createSocket } from 'node:dgram'
import { once } from 'node:events'
import { createServer } from 'node:net'

/** @import { AddressInfo } from 'node:net' */
/** @import { Wire } from './wire.mjs' */

const MAX_CONNECTIONS = 128
const DNS_HEADER_BYTES = 12
const TYPE_A = 1
const NAME_ERROR = 3

/**
 * @param {{ service: string }} request
 * @param {Wire} wire
 * @returns {Promise<number>} The port.
 */
export function listen({ service }, wire) {
  return forwardPort('127.0.0.1', 0, { service }, wire)
}

/**
 * @param {string} address
 * @param {number} port
 * @param {{ service: string, host?: string, port?: number }} target
 * @param {Wire} wire
 */
async function forwardPort(address, port, target, wire) {
  const server = createServer({ allowHalfOpen: true, noDelay: true }, socket => {
    const channel = wire.channel()
    wire.send({ type: 'connection', channel: channel.id, ...target })
    socket.on('error', () => channel.destroy())
    socket.on('close', () => channel.writableEnded || channel.destroy())
    channel.on('close', () => socket.destroySoon())
    socket.pipe(channel).pipe(socket)
  })
  server.maxConnections = MAX_CONNECTIONS
  await once(server.listen(port, address), 'listening')
  return /** @type {AddressInfo} */ (server.address()).port
}

/** @type {Map<string, ((address: string | undefined) => void)[]>} Queries that wait for dsh-test, by name. */
const waiting = new Map()
/** @type {Map<string, string>} Each admitted name has a loopback address of its own, so a connection tells the name. */
const addresses = new Map()

/**
 * @param {unknown} _request
 * @param {Wire} wire
 */
export async function startDns(_request, wire) {
  const server = createSocket('udp4', (query, client) => {
    const question = parseQuestion(query)
    if (!question) return
    const queries = waiting.get(question.name) ?? []
    queries.push(address => server.send(reply(query, question, address), client.port, client.address, () => {}))
    if (!waiting.has(question.name)) wire.send({ type: 'lookup', name: question.name })
    waiting.set(question.name, queries)
  })
  await once(server.bind(53, '127.0.0.1'), 'listening')
  server.on('error', () => {})
}

/**
 * @param {{ name: string, ports: number[] }} request No ports means that the name is blocked.
 * @param {Wire} wire
 */
export async function answerLookup({ name, ports }, wire) {
  let address
  if (ports.length > 0) {
    const index = addresses.size
    const own = addresses.get(name) ?? `127.77.${Math.floor(index / 250) % 250}.${(index % 250) + 1}`
    addresses.set(name, own)
    // A port that is already forwarded, by an earlier lookup, refuses a second listener.
    await Promise.allSettled(ports.map(port => forwardPort(own, port, { service: 'relay', host: name, port }, wire)))
    address = own
  }
  for (const answer of waiting.get(name) ?? []) answer(address)
  waiting.delete(name)
}

/** @param {Buffer} query */
function parseQuestion(query) {
  const labels = []
  let offset = DNS_HEADER_BYTES
  for (let length = query[offset]; length; length = query[offset]) {
    labels.push(query.toString('latin1', offset + 1, offset + 1 + length))
    offset += 1 + length
  }
  if (offset + 5 > query.length || offset > 300 || labels.length === 0) return undefined
  return { name: labels.join('.').toLowerCase(), type: query.readUInt16BE(offset + 1), end: offset + 5 }
}

/**
 * @param {Buffer} query
 * @param {{ type: number, end: number }} question
 * @param {string | undefined} address
 */
function reply(query, question, address) {
  const answers = address !== undefined && question.type === TYPE_A
  const flags = [0x81, 0x80 | (address === undefined ? NAME_ERROR : 0)]
  const counts = [0, 1, 0, answers ? 1 : 0, 0, 0, 0, 0]
  // A pointer to the question's name, type A, class IN, no caching, four bytes.
  const record = answers ? [0xc0, DNS_HEADER_BYTES, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, ...address.split('.').map(Number)] : []
  return Buffer.from([...query.subarray(0, 2), ...flags, ...counts, ...query.subarray(DNS_HEADER_BYTES, question.end), ...record])
}

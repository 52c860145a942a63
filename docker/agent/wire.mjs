// Frames on the one stream to dsh-test. src/sandbox/wire.rs is the other end.
import { Duplex } from 'node:stream'
import { toJson } from '../../npm/lib/json.mjs'

const MESSAGE = 0
const DATA = 1
const END = 2
const CREDIT = 3
const RESET = 4

const HEADER_BYTES = 9
const CHUNK_BYTES = 64 * 1024
const WINDOW_BYTES = 256 * 1024

/** A byte stream inside the wire. Each has its own window, so a stalled one holds up no other. */
class Channel extends Duplex {
  #wire
  #inFlight = 0
  #owed = 0
  /** @type {(() => void) | undefined} */
  #resume

  /**
   * @param {Wire} wire
   * @param {number} id
   */
  constructor(wire, id) {
    super()
    this.#wire = wire
    this.id = id
    // A reset is how dsh-test hangs up; whoever pipes the channel sees it close.
    this.on('error', () => {})
  }

  /**
   * @param {number} kind
   * @param {Buffer} payload
   */
  receive(kind, payload) {
    if (kind === DATA) {
      this.#owed += payload.length
      if (this.push(payload)) this._read()
    } else if (kind === END) {
      this.push(null)
    } else if (kind === CREDIT) {
      this.#inFlight -= payload.readUInt32BE()
      const resume = this.#resume
      this.#resume = undefined
      resume?.()
    } else if (kind === RESET) {
      this.destroy()
    }
  }

  _read() {
    if (this.#owed === 0) return
    const credit = Buffer.alloc(4)
    credit.writeUInt32BE(this.#owed)
    this.#owed = 0
    this.#wire.frame(CREDIT, this.id, credit)
  }

  /**
   * @param {Buffer} bytes
   * @param {BufferEncoding} encoding
   * @param {() => void} done
   */
  _write(bytes, encoding, done) {
    let rest = bytes
    while (rest.length > 0 && this.#inFlight < WINDOW_BYTES) {
      const chunk = rest.subarray(0, CHUNK_BYTES)
      this.#inFlight += chunk.length
      this.#wire.frame(DATA, this.id, chunk)
      rest = rest.subarray(chunk.length)
    }
    if (rest.length === 0) done()
    else this.#resume = () => this._write(rest, encoding, done)
  }

  /** @param {() => void} done */
  _final(done) {
    this.#wire.frame(END, this.id)
    done()
  }

  /**
   * @param {Error | null} error
   * @param {(error: Error | null) => void} done
   */
  _destroy(error, done) {
    this.#wire.forget(this.id)
    done(error)
  }
}

export class Wire {
  #output
  /** @type {Map<number, Channel>} */
  #channels = new Map()
  // dsh-test numbers its channels with odd ids.
  #nextId = 2

  /**
   * @param {NodeJS.ReadableStream} input
   * @param {NodeJS.WritableStream} output
   * @param {(message: any) => void} onMessage
   */
  constructor(input, output, onMessage) {
    this.#output = output
    /** @type {Buffer} */
    let buffered = Buffer.alloc(0)
    input.on('data', (/** @type {Buffer} */ bytes) => {
      buffered = buffered.length === 0 ? bytes : Buffer.concat([buffered, bytes])
      while (buffered.length >= HEADER_BYTES && buffered.length >= HEADER_BYTES + buffered.readUInt32BE(0)) {
        const end = HEADER_BYTES + buffered.readUInt32BE(0)
        const [kind, id, payload] = [buffered.readUInt8(4), buffered.readUInt32BE(5), buffered.subarray(HEADER_BYTES, end)]
        buffered = buffered.subarray(end)
        if (kind === MESSAGE) onMessage(JSON.parse(payload.toString()))
        else this.#channels.get(id)?.receive(kind, payload)
      }
    })
  }

  /**
   * @param {number} kind
   * @param {number} id
   * @param {Buffer} [payload]
   */
  frame(kind, id, payload = Buffer.alloc(0)) {
    const header = Buffer.alloc(HEADER_BYTES)
    header.writeUInt32BE(payload.length, 0)
    header.writeUInt8(kind, 4)
    header.writeUInt32BE(id, 5)
    this.#output.write(Buffer.concat([header, payload]))
  }

  /** @param {object} message */
  send(message) {
    this.frame(MESSAGE, 0, Buffer.from(toJson(message)))
  }

  /**
   * Opens the channel that dsh-test named, or a new one.
   * @param {number} [id]
   */
  channel(id = (this.#nextId += 2)) {
    const channel = new Channel(this, id)
    this.#channels.set(id, channel)
    return channel
  }

  /** @param {number} id */
  forget(id) {
    if (this.#channels.delete(id)) this.frame(RESET, id)
  }
}

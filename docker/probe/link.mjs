// JSON lines to dsh-test on descriptor 3.
import { writeSync } from 'node:fs'
import { Socket } from 'node:net'
import { createInterface } from 'node:readline'
import { isOurFault, MissingCapability } from '../../npm/lib/adapter/index.mjs'
import { describeError } from '../../npm/lib/errors.mjs'
import { toJson } from '../../npm/lib/json.mjs'

/** @typedef {Record<string, (request: any) => unknown>} Operations */

const DESCRIPTOR = 3
/** dsh-test skips a longer line, and would wait for the answer in vain. */
const MAX_LINE_BYTES = 8 * 1024 * 1024

export class Link {
  #socket = new Socket({ fd: DESCRIPTOR, readable: true, writable: true }).on('error', () => {})

  /** @param {Operations} operations */
  serve(operations) {
    this.#answer(async request => {
      const operation = operations[request.op]
      if (!operation) throw new TypeError(`the probe has no operation ${request.op}`)
      return { value: (await operation(request)) ?? null }
    })
  }

  /** @param {unknown} error Why the probe could not start. */
  refuse(error) {
    this.#answer(async () => ({ ...failure(error), isProbeFault: true }))
  }

  /**
   * Keeps the host alive until the returned function is called.
   * @returns {() => void}
   */
  holdProcess() {
    this.#socket.ref()
    return () => void this.#socket.unref()
  }

  /**
   * For the last moment of the process, when nothing asynchronous runs.
   * @param {string} id
   * @param {() => unknown} look
   */
  replyNow(id, look) {
    try {
      writeSync(DESCRIPTOR, line({ id, value: look() }))
    } catch {
      // dsh-test reports a missing reply.
    }
  }

  /** @param {(request: any) => Promise<object>} reply */
  #answer(reply) {
    createInterface({ input: this.#socket }).on('line', async text => {
      const request = JSON.parse(text)
      try {
        this.#socket.write(line({ id: request.id, ...(await reply(request)) }))
      } catch (error) {
        this.#socket.write(line({ id: request.id, ...failure(error) }))
      }
    })
  }
}

/** @param {unknown} error */
function failure(error) {
  const capability = error instanceof MissingCapability ? error.capability : null
  return { error: describeError(error), isProbeFault: isOurFault(error), capability }
}

/**
 * The leading newline ends whatever plugin code may have written to the descriptor.
 * @param {object} reply
 */
function line(reply) {
  const json = toJson(reply)
  if (Buffer.byteLength(json) >= MAX_LINE_BYTES) throw new RangeError('its answer is over the limit of 8 MiB')
  return `\n${json}\n`
}

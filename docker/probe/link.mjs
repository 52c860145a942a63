// JSON lines to the driver on descriptor 3.
import { writeSync } from 'node:fs'
import { Socket } from 'node:net'
import { createInterface } from 'node:readline'
import { toJson } from '../../npm/lib/json.mjs'
import { describeError } from './errors.mjs'

/** @import { Context } from '../../npm/lib/agent.mjs' */

const DESCRIPTOR = 3

export class Link {
  #socket = new Socket({ fd: DESCRIPTOR, readable: true, writable: true })

  /**
   * @param {Context} root
   * @param {Record<string, (root: Context, request: any) => unknown>} operations
   */
  constructor(root, operations) {
    this.#socket.on('error', () => {})
    createInterface({ input: this.#socket }).on('line', async text => {
      const request = JSON.parse(text)
      try {
        const value = (await operations[request.op]?.(root, request)) ?? null
        this.#socket.write(line({ id: request.id, value }))
      } catch (error) {
        this.#socket.write(line({ id: request.id, error: describeError(error) }))
      }
    })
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
   * @param {unknown} value
   */
  replyNow(id, value) {
    try {
      writeSync(DESCRIPTOR, line({ id, value }))
    } catch {
      // The driver treats a missing reply as unknown.
    }
  }
}

/**
 * The leading newline ends whatever plugin code may have written to the descriptor.
 * @param {object} reply
 */
function line(reply) {
  return `\n${toJson(reply)}\n`
}

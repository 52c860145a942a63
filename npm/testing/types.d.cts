export interface Options {
  /** `error` fails the test that misses. `warn` gives it another request's answer. */
  onMiss?: 'error' | 'warn'
  /** By default a free loopback port. */
  listen?: string
  timing?: 'none' | 'recorded'
  /** Parts of a request that may differ, as `[METHOD:]/POINTER`. */
  volatile?: string[]
}

export interface Cassette {
  /** A Streamable HTTP endpoint. Each session plays the cassette from its start. Stateless clients share one pass. */
  readonly url: string
  /** A program and its arguments, for a stdio client. Each process plays the cassette from its start. */
  readonly command: string[]
}

/** Replays a cassette for the tests of this file or `describe` block. */
export function useCassette(path: string, options?: Options): Cassette

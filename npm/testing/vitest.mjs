// @ts-ignore vitest is the user's own, and no dependency of this package.
import { afterAll, afterEach, beforeAll } from 'vitest'
import { useCassetteWith } from './cassette.cjs'

/** @type {typeof import('./types.cjs').useCassette} */
export const useCassette = (path, options) => useCassetteWith({ beforeAll, afterEach, afterAll }, path, options)

#!/usr/bin/env node
import { spawn } from 'node:child_process'
import { accessSync, constants } from 'node:fs'
import { isatty } from 'node:tty'

import { findBinary } from '../lib/binary.cjs'

const INFRASTRUCTURE_ERROR = 3
/** @type {NodeJS.Signals[]} */
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP']

try {
  launch(findBinary(), process.argv.slice(2))
} catch (error) {
  giveUp(error instanceof Error ? error.message : String(error))
}

/**
 * @param {string} binary
 * @param {string[]} args
 */
function launch(binary, args) {
  try {
    // A failed execve cannot be caught.
    accessSync(binary, constants.X_OK)
  } catch {
    giveUp(`${binary} is not executable\n  fix: run chmod +x on it, or install it on a file system that allows programs`)
  }
  if (process.platform !== 'win32' && process.execve) process.execve(binary, [binary, ...args], process.env)
  else supervise(binary, args)
}

/**
 * For a Node that cannot replace itself. Each signal must arrive once, since a second one makes dsh-test leave without
 * its reports. A terminal sends Ctrl-C to the child itself. Elsewhere the child leaves our process group, so that a
 * signal to the group reaches it only through us.
 * @param {string} binary
 * @param {string[]} args
 */
function supervise(binary, args) {
  const sharesTerminal = process.platform === 'win32' || [0, 1, 2].some((descriptor) => isatty(descriptor))
  const child = spawn(binary, args, { stdio: 'inherit', detached: !sharesTerminal })
  for (const signal of SIGNALS) {
    process.on(signal, () => {
      if (!sharesTerminal || signal !== 'SIGINT') child.kill(signal)
    })
  }
  child.on('error', (error) => giveUp(`cannot run ${binary}: ${error.message}\n  fix: install dsh-test again on this platform`))
  child.on('exit', (code, signal) => {
    process.exitCode = code ?? INFRASTRUCTURE_ERROR
    if (!signal) return
    process.removeAllListeners(signal)
    process.kill(process.pid, signal)
  })
}

/**
 * @param {string} text
 * @returns {never}
 */
function giveUp(text) {
  console.error(`error: ${text}`)
  process.exit(INFRASTRUCTURE_ERROR)
}

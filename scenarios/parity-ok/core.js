// The one implementation of the action, which all three surfaces call.
import { readFileSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'

const dshHome = process.env.DSH_HOME || join(homedir(), '.dsh')

export function renameBoard({ title, expectedVersion }, isConfirmed) {
  const file = join(dshHome, 'case-board.json')
  const { version } = JSON.parse(readFileSync(file, 'utf8'))
  const refuse = conflictCode => ({ success: false, result: null, stateVersionBefore: version, stateVersionAfter: version, conflictCode })
  if (!isConfirmed) return refuse('CONFIRMATION_REQUIRED')
  if (expectedVersion !== version) return refuse('STALE_STATE')
  const board = { title, version: version + 1 }
  writeFileSync(file, JSON.stringify(board))
  return { success: true, result: board, stateVersionBefore: version, stateVersionAfter: board.version, conflictCode: null }
}

#!/usr/bin/env node
// case-board board.rename '{"title": "Plans", "expectedVersion": 1}' --confirm
import { renameBoard } from './core.js'

const [actionId, request, flag] = process.argv.slice(2)
if (actionId !== 'board.rename') throw new Error(`there is no action ${actionId}`)
const outcome = renameBoard(JSON.parse(request), flag === '--confirm')
console.log(JSON.stringify(outcome))
process.exitCode = outcome.success ? 0 : 1

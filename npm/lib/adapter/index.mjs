// The adapter: the only code that uses DSH's and Cordis's private API. The probe and the bundle call it.
//
// Each need is a named capability, and each form of it is found by feature, never by version. When no form fits, the
// adapter throws `MissingCapability`. `docs/hosts.md` lists them all. `page.mjs` and `tour.mjs` run in the web UI.

/** The host's objects have no published types that hold across its versions. @typedef {any} Context */

export { createAgent, defaultModel, otherPresets, resumeAgent, saveSession, sessionFolder } from './agents.mjs'
export { isOurFault, MissingCapability } from './capability.mjs'
export { listCommands, listSkills, runCommand } from './commands.mjs'
export { rootOf } from './cordis.mjs'
export { watchHandlers, watchRoutes } from './handlers.mjs'
export { compact, messageIds, projectionFailure } from './history.mjs'
export { bundledModules, hostVersion, usedMends } from './installation.mjs'
export { describeTree, listMcpRows, listServices, setRowsDisabled, settle, watchDisposal } from './rows.mjs'
export { callTool, listTools, onToolDecision, onToolResult, onToolsChange, readImage } from './tools.mjs'
export { takeTurn } from './turns.mjs'
export { boundHost, hasRoute, listClients, listRoutes, plainAddress, registerOpenRoute, registerPageRoute, webAddress } from './web.mjs'

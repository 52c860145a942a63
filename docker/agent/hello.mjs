// What the agent runs on.
import { statSync } from 'node:fs'

/** @param {{ programs: string[] }} request */
export function hello({ programs }) {
  const path = process.env.PATH ?? ''
  const lacks = programs.filter(name => !path.split(':').some(folder => isFile(`${folder}/${name}`)))
  return { node: process.version, platform: process.platform, arch: process.arch, path, lacks }
}

/** @param {string} path */
function isFile(path) {
  try {
    return statSync(path).isFile()
  } catch {
    return false
  }
}

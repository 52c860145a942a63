// What the agent runs on.
import { existsSync } from 'node:fs'

/** Most users' machines have these, so a plugin is not blamed for needing one. */
const USUAL_PROGRAMS = ['make', 'c++', 'python3', 'git']

export function hello() {
  const path = process.env.PATH ?? ''
  const lacks = USUAL_PROGRAMS.filter(name => !path.split(':').some(folder => existsSync(`${folder}/${name}`)))
  return { node: process.version, platform: process.platform, arch: process.arch, path, lacks }
}

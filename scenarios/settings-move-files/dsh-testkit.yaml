schemaVersion: 1
name: settings-move-files
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
env:
  NODE_OPTIONS: --import "data:text/javascript,import fs from 'node:fs'; fs.writeFileSync(process.env.HOME + '/trace', '')"
config:
  session-persistence-jsonl: { root: /work/home/my-sessions }

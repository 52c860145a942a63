#!/usr/bin/env bash
# The floor: the six bare commands of a lifecycle, for the plugin that arrives as a tar archive on standard input.
set -euo pipefail

export PATH=/opt/dsh-test/bin:$PATH HOME=/work/home DSH_HOME=/work/home/.dsh DSH_TELEMETRY_DISABLED=1
export npm_config_update_notifier=false pnpm_config_update_notifier=false
mkdir -p "$HOME" /work/source
cd /work/source
tar -x

# Stops the host as soon as it has started.
cat >/work/stop.mjs <<'JS'
export function apply(ctx) {
  ctx.get('loader').await().then(() => process.kill(process.pid, 'SIGTERM'))
}
JS
echo '- insert: [{id: stop, name: "file:///work/stop.mjs"}]' >/work/stop.yml

npm pack --pack-destination /work
dsh plugin --profile floor add /work/*.tgz --save-exact
dsh --profile floor --dump-config
dsh --profile floor --patch /work/stop.yml
dsh plugin --profile floor remove "$1"
dsh --profile floor --patch /work/stop.yml

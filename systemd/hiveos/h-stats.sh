#!/bin/bash
# Hive's agent sources this every 10 s, and reads the variables khs and stats.

reaperd_stats() (
    set -o pipefail
    cd "$(dirname "${BASH_SOURCE[0]}")" || exit
    # shellcheck source=systemd/hiveos/h-manifest.conf
    source ./h-manifest.conf
    sensors=$(jq -c objects "${GPU_STATS_JSON:-/dev/null}")
    ./reaperd status --json --socket "$REAPERD_RUNTIME_FOLDER/control.sock" |
        jq -c --argjson hive "${sensors:-null}" -f h-stats.jq
)

# shellcheck disable=SC2034
if stats=$(reaperd_stats 2>/dev/null); then
    khs=$(jq '(.hs | add // 0) / 1000' <<<"$stats")
else
    khs=0 stats=null
fi

#!/bin/bash
# Hive runs this in a screen window, and starts it again after any exit.
set -euo pipefail
cd "$(dirname "$0")"
# shellcheck source=systemd/hiveos/h-manifest.conf
source ./h-manifest.conf

mapfile -t arguments <"$CUSTOM_CONFIG_FILENAME"
mkdir -p "$(dirname "$CUSTOM_LOG_BASENAME")"
export RUNTIME_DIRECTORY=$REAPERD_RUNTIME_FOLDER

# reaperd opens its log only once the flags are right, and `miner log` should show a mistake in them too.
if ! mistake=$(./reaperd check "${arguments[@]}" 2>&1); then
    tee -a "$CUSTOM_LOG_BASENAME.log" <<<"$mistake"
    exit 2
fi
exec ./reaperd run "${arguments[@]}" --log-file "$CUSTOM_LOG_BASENAME.log"

#!/bin/bash
# Hive runs this in a screen window, and starts it again after any exit.
set -euo pipefail
cd "$(dirname "$0")"
# shellcheck source=systemd/hiveos/h-manifest.conf
source ./h-manifest.conf

log=$CUSTOM_LOG_BASENAME.log
mkdir -p "$(dirname "$log")"
export RUNTIME_DIRECTORY=$REAPERD_RUNTIME_FOLDER

# reaperd opens its log only once the flags are right, and `miner log` should show a mistake in them too.
refuse() {
    tee -a "$log" <<<"$1"
    exit 2
}

[[ -f $CUSTOM_CONFIG_FILENAME ]] || refuse "The flight sheet gave no flags. Its extra config arguments may have a quote that is not closed."
mapfile -t arguments <"$CUSTOM_CONFIG_FILENAME"
arguments+=(--log-file "$log")
mistake=$(./reaperd check "${arguments[@]}" 2>&1) || refuse "$mistake"
exec ./reaperd run "${arguments[@]}"

#!/bin/bash
# Hive sources this at each start. It writes the flight sheet as reaperd's arguments, one per line.
# With flags and no config file, reaperd stops on the SIGHUP that closing Hive's screen sends.

reaperd_arguments() {
    local url urls
    read -r -d '' -a urls <<<"${CUSTOM_URL:-}"
    [[ -z ${CUSTOM_ALGO:-} ]] || printf '%s\n' --algorithm "$CUSTOM_ALGO"
    for url in "${urls[@]}"; do
        printf '%s\n' --url "$url"
    done
    [[ -z ${CUSTOM_TEMPLATE:-} ]] || printf '%s\n' --user "$CUSTOM_TEMPLATE"
    # Hive's default must not replace a password in a URL or in the extra arguments.
    if [[ -n ${CUSTOM_PASS:-} || ! " ${CUSTOM_URL:-} ${CUSTOM_USER_CONFIG:-}" =~ :[^/[:space:]]*@|[[:space:]](-p|--pass) ]]; then
        printf '%s\n' --password "${CUSTOM_PASS:-x}"
    fi
    # xargs splits at spaces and respects quotes, but runs nothing that the text holds.
    xargs --no-run-if-empty printf '%s\n' <<<"${CUSTOM_USER_CONFIG:-}"
}

reaperd_write_config() {
    local arguments
    # The flags of an earlier flight sheet must not run in place of a wrong one. h-run.sh reports their absence.
    rm -f "$CUSTOM_CONFIG_FILENAME"
    arguments=$(CUSTOM_USER_CONFIG=${CUSTOM_USER_CONFIG//$'\r'/} CUSTOM_URL=${CUSTOM_URL//$'\r'/} reaperd_arguments) ||
        return 0
    (umask 077 && printf '%s\n' "${arguments//%WORKER_NAME%/"${WORKER_NAME:-}"}" >"$CUSTOM_CONFIG_FILENAME")
}

reaperd_write_config

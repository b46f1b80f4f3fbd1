#!/usr/bin/env bash
# Dynamo's front end with one mock worker, as one command: bench/mocker.sh PYTHON MODEL_FOLDER PORT WORKER_FLAGS...
# Dynamo's parts choose their own addresses, so run it and its client in a network namespace of their own.
set -eu
DYN_FILE_KV=$(mktemp -d)
export DYN_FILE_KV HF_HUB_OFFLINE=1 DYN_LOG=error DYN_TCP_RPC_HOST=127.0.0.1 DYN_TCP_RESPONSE_STREAM_HOST=lo
trap 'kill -KILL $(jobs -p); wait 2> /dev/null; rm -r "$DYN_FILE_KV"' EXIT
"$1" -m dynamo.frontend --discovery-backend file --http-host 127.0.0.1 --http-port "$3" > /dev/null 2>&1 &
"$1" -m dynamo.mocker --discovery-backend file --model-path "$2" --model-name mock "${@:4}" &
wait -n

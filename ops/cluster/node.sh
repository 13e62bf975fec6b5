#!/usr/bin/env bash
# Make this machine a node of a Ray cluster for `eat run --ray`, until this script is ended.
#   node.sh head [OPTION...]         the first machine, where `eat run` goes; makes the token if there is none
#   node.sh HOST:PORT [OPTION...]    each other machine
# Options go to `ray start`. Run it with EAT's environment active, and the task's compilers on PATH.
set -euo pipefail
[ $# -ge 1 ] || { sed -n '2,5s/^# //p' "$0" >&2; exit 2; }
command -v ray >/dev/null || { echo "No ray on PATH. Install it: pip install ray" >&2; exit 2; }
export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
# By default Ray's jobs give way to every other process, which would disturb their timings.
export RAY_worker_niceness=0
# Whoever has Ray's token can read a node's environment, and no job needs a model.
unset "${!ANTHROPIC_@}" CLAUDE_CODE_OAUTH_TOKEN OPENAI_API_KEY GEMINI_API_KEY AWS_BEARER_TOKEN_BEDROCK
# Slurm sets ROCm's mask, and on AMD's GPUs Ray refuses it unless HIP's, which indexes what it leaves, is set too.
if [ -v ROCR_VISIBLE_DEVICES ] && [ ! -v HIP_VISIBLE_DEVICES ]; then
    IFS=, read -ra allowed <<<"$ROCR_VISIBLE_DEVICES"
    HIP_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES-$(seq -s , 0 $((${#allowed[@]} - 1)))}
    export HIP_VISIBLE_DEVICES
fi
if [ "$1" = head ]; then
    ray get-auth-token --generate >/dev/null
    role=(--head --port 6379 --include-dashboard false)
else
    role=(--address "$1")
fi
exec ray start "${role[@]}" --disable-usage-stats --block "${@:2}"

#!/usr/bin/env bash
# Runs one shard on each host with GNU parallel over ssh, brings them back, and merges them into OUT.
#
#   deploy/ssh.sh HOSTS OUT PROFILE [FLAGS OF RUN]...
#
# HOSTS is a file with one [USER@]HOST a line. Each needs tickswarm, perl and rsync, and a login
# that asks for no password.
#   TICKSWARM         the command here (tickswarm)
#   REMOTE_TICKSWARM  the command on the hosts (tickswarm)
#   FILES             files and folders beside the profile to send along, with : between them
#   LEAD              seconds from now to the start of the load (30)
set -euo pipefail
# shellcheck source=deploy/bundle.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/bundle.sh"

(($# >= 3)) || refuse "usage: deploy/ssh.sh HOSTS OUT PROFILE [FLAGS OF RUN]..."
hosts=$1 out=$2
shift 2
command -v parallel >/dev/null || refuse "GNU parallel is missing; install the package parallel"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Without a byte order mark, carriage returns, comments, spaces, blank lines and repeats.
LC_ALL=C tr '\r' '\n' <"$hosts" |
    LC_ALL=C awk '{ sub(/^\357\273\277/, ""); sub(/#.*/, "") } NF { $1 = $1; if (!seen[$0]++) print }' \
        >"$scratch/hosts" || refuse "$hosts cannot be read"
if LC_ALL=C grep -aqvE '^[[:alnum:]_][][:alnum:]_.@:-]*$' "$scratch/hosts"; then
    refuse "$hosts must be plain text with one [USER@]HOST a line; ports go in ~/.ssh/config"
fi
shards=$(grep -c . "$scratch/hosts") || refuse "$hosts names no host"

bundle "$scratch" "${REMOTE_TICKSWARM:-tickswarm}" "${LEAD:-30}" "$@"
claim "$out"
# One job slot a host, and no retries: a shard that is run again has missed its start.
(cd "$scratch" && seq 0 $((shards - 1)) |
    parallel --sshloginfile "$scratch/hosts" --jobs 1 --tagstring '{}:' --line-buffer \
        --workdir ... --transferfile bundle.tgz --return 'shards/{}' --cleanup \
        "tar -xzf bundle.tgz && sh shard.sh --shard {}/$shards --out shards/{}") || true

if [[ ! -d $scratch/shards ]] || ! mv -- "$scratch"/shards/* "$out/shards/" 2>/dev/null; then
    rmdir -- "$out/shards"
    refuse "no shard came back; the lines above say why"
fi
"${TICKSWARM:-tickswarm}" merge --out="$out" -- "$out/shards"

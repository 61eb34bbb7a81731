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
scratch=$(cd "$(mktemp -d)" && pwd)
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
folder=tickswarm-$(date -u +%Y%m%d-%H%M%S)-$RANDOM

# The hosts keep their shards until merge has read every one: only that shows that the copies are
# whole. The profile goes in any case, since accounts have passwords.
disposable="$folder/profile $folder/bundle.tgz"
# shellcheck disable=SC2317 # The trap calls it.
clear_hosts() {
    parallel --sshloginfile "$scratch/hosts" --nonall --tag "rm -rf $disposable;
        rmdir $folder/shards $folder 2>/dev/null;
        test ! -d $folder || echo keeps its shard in $folder/shards: copy that to OUT/shards, and merge" \
        </dev/null >&2 || echo "warning: a host could not be reached; look there for $folder" >&2
    rmdir -- "$out/shards" 2>/dev/null || true
    rm -rf "$scratch"
}
trap clear_hosts EXIT
trap 'exit 130' INT TERM HUP

# One job slot a host, and no retries: a shard that is run again has missed its start.
(cd -- "$out" && seq 0 $((shards - 1)) |
    parallel --sshloginfile "$scratch/hosts" --jobs 1 --tagstring '{}:' --line-buffer \
        --workdir "$folder" --transferfile "$scratch/./bundle.tgz" --return 'shards/{}' \
        "mkdir -p profile && tar -xzf bundle.tgz -C profile && cd profile &&
            sh shard.sh --shard {}/$shards --out ../shards/{}") || true

[[ -n $(ls -A -- "$out/shards") ]] || refuse "no shard came back; the lines above say why"
code=0
"${TICKSWARM:-tickswarm}" merge --out="$out" -- "$out/shards" || code=$?
case $code in 0 | 1 | 3 | 4) disposable=$folder ;; esac
exit "$code"

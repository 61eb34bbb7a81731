#!/usr/bin/env bash
# Runs the shards as an indexed Job in kubectl's namespace, brings them back, and merges them into OUT.
#
#   deploy/kubernetes.sh IMAGE SHARDS OUT PROFILE [FLAGS OF RUN]...
#
# IMAGE is built from deploy/Containerfile.
#   TICKSWARM  the command here (tickswarm)
#   JOB        the Job's template (deploy/job.yaml)
#   FILES      files and folders beside the profile to send along, with : between them
#   LEAD       seconds from now to the start of the load, in which all pods must start (120)
set -euo pipefail
here=$(dirname -- "${BASH_SOURCE[0]}")
# shellcheck source=deploy/bundle.sh
source "$here/bundle.sh"

(($# >= 4)) || refuse "usage: deploy/kubernetes.sh IMAGE SHARDS OUT PROFILE [FLAGS OF RUN]..."
image=$1 shards=$2 out=$3
shift 3
[[ $image =~ ^[[:alnum:]][[:alnum:]_./:@-]*$ ]] || refuse "$image is not the name of an image"
[[ $shards =~ ^[1-9][0-9]{0,4}$ ]] || refuse "SHARDS must be a number from 1 to 99999"
name=tickswarm-$(date -u +%Y%m%d-%H%M%S)-$RANDOM
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
bundle "$scratch" tickswarm "${LEAD:-120}" "$@"
claim "$out"

# Lists the pods whose shard is still to be fetched: name, index, and whether the shard has ended.
# A pod may have sidecars, so it is the container `shard` that counts. That turns ready at the end.
unfetched() {
    local status='.status.containerStatuses[?(@.name=="shard")]' pods pod index ready since
    local number='.metadata.annotations.batch\.kubernetes\.io/job-completion-index'
    local line="{.metadata.name},{$number},{$status.ready},{$status.state.running.startedAt}"
    pods=$(kubectl get pods --selector "job-name=$name" \
        --output "jsonpath={range .items[*]}$line{\"\\n\"}{end}") || return 1
    while IFS=, read -r pod index ready since; do
        [[ -z $since || -e $scratch/fetched/$index ]] || echo "$pod $index $ready"
    done <<<"$pods"
}

# in_pod POD SCRIPT
in_pod() {
    kubectl exec "$1" --container shard -- sh -c "$2" </dev/null
}

# fetch POD INDEX: a shard gets into OUT/shards whole or not at all.
fetch() {
    local part=$out/shard.part
    # shellcheck disable=SC2016 # The pod expands it.
    local wait='until test -e ended || test $((n += 1)) -gt 30; do sleep 1; done'
    rm -rf -- "$part"
    mkdir -- "$part" && in_pod "$1" "n=0; $wait; tar -cz -C shards ." | tar -xz -C "$part" &&
        { [[ ! -e $part/$2 ]] || mv -- "$part/$2" "$out/shards/"; } &&
        touch "$scratch/fetched/$2" || return 1
    kubectl logs "$1" --container shard </dev/null | sed "s/^/$2: /" >&2 || true
}

count_fetched() {
    find "$scratch/fetched" -type f | wc -l
}

# Ends the load, and fetches what each shard has measured. Fails if a pod still holds results.
collect() {
    local pods pod index ended kept=0
    (($(date +%s) >= start && $(count_fetched) < shards)) || return 0
    pods=$(unfetched) || return 1
    [[ -n $pods ]] || return 0
    while read -r pod index ended; do
        # shellcheck disable=SC2016 # The pod expands it.
        [[ $ended == true ]] || in_pod "$pod" 'test -e ended || kill "$(cat profile/shard.pid)"' || true
    done <<<"$pods"
    while read -r pod index ended; do
        fetch "$pod" "$index" || kept=1
    done <<<"$pods"
    return "$kept"
}

finish() {
    local code=$? is_collected=true
    set +e
    collect || is_collected=false
    # The Secret goes in any case, since accounts have passwords.
    kubectl delete --ignore-not-found --wait=false "secret/$name" >&2
    rm -rf -- "$out/shard.part" "$scratch"
    if [[ $is_collected == false ]]; then
        echo "error: not all shards could be fetched, so the Job $name stays. Its pods keep them for" \
            "an hour: copy /work/shards to $out/shards with kubectl cp, merge, and delete the Job" >&2
        exit 5
    fi
    kubectl delete --ignore-not-found --wait=false "job/$name" >&2
    if ((code == 0)); then
        exec "${TICKSWARM:-tickswarm}" merge --out="$out" -- "$out/shards"
    fi
    rmdir -- "$out/shards" 2>/dev/null ||
        echo "What was measured is in $out/shards; \`tickswarm merge --partial\` adds it up." >&2
    exit "$code"
}

mkdir "$scratch/fetched"
# From here on, any way out ends the load and saves its results.
trap finish EXIT
trap 'exit 130' INT TERM HUP
kubectl create secret generic "$name" --from-file="$scratch/bundle.tgz" >&2 || exit 2
sed "s|\${NAME}|$name|; s|\${IMAGE}|$image|; s|\${SHARDS}|$shards|" "${JOB:-$here/job.yaml}" |
    kubectl create --filename - >&2 || exit 2

# Each shard is fetched as soon as it has ended. A look or a fetch that fails is tried again.
while sleep 2; do
    pods=$(unfetched) || continue
    running=0 ended=$(count_fetched)
    while read -r pod index is_ended; do
        if [[ $is_ended == true ]]; then
            ended=$((ended + 1))
            fetch "$pod" "$index" || true
        elif [[ -n $pod ]]; then
            running=$((running + 1))
        fi
    done <<<"$pods"
    ((ended < shards)) || break
    if ((running + ended < shards && $(date +%s) > start)); then
        kubectl get pods --selector "job-name=$name" >&2 || true
        echo "error: only $((running + ended)) of $shards pods run. If the others are pending, raise" \
            "LEAD or add nodes; if they were killed, raise the memory in the Job's template" >&2
        exit 4
    fi
done

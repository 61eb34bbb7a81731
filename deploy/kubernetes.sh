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

remove() {
    kubectl delete --ignore-not-found --wait=false "job/$name" "secret/$name" >&2 || true
    rmdir -- "$out/shards" 2>/dev/null || true
}
give_up() {
    kubectl get pods --selector "job-name=$name" >&2 || true
    echo "error: $*" >&2
    exit 4
}
# From here on, any way out also ends the load.
trap 'rm -rf "$scratch"; remove' EXIT
# A Secret, since accounts have passwords.
kubectl create secret generic "$name" --from-file="$scratch/bundle.tgz" >&2 || exit 2
sed "s|\${NAME}|$name|; s|\${IMAGE}|$image|; s|\${SHARDS}|$shards|" "${JOB:-$here/job.yaml}" |
    kubectl create --filename - >&2 || exit 2

# A pod turns ready when its shard has ended. A look that fails is only tried again.
state='{range .items[*]}{.status.phase} {.status.containerStatuses[0].ready}{"\n"}{end}'
while sleep 2; do
    pods=$(kubectl get pods --selector "job-name=$name" --output "jsonpath=$state") || continue
    running=$(grep -c '^Running' <<<"$pods") || true
    ended=$(grep -c '^Running true' <<<"$pods") || true
    ((ended < shards)) || break
    if ((running < shards && $(date +%s) > start)); then
        give_up "only $running of $shards pods run. If the others are pending, raise LEAD or add" \
            "nodes; if they were killed, raise the memory in the Job's template"
    fi
done

lost=0
index='{.metadata.annotations.batch\.kubernetes\.io/job-completion-index}'
pods=$(kubectl get pods --selector "job-name=$name" \
    --output "jsonpath={range .items[*]}{.metadata.name} $index{\"\\n\"}{end}") || lost=1
while read -r pod index; do
    kubectl logs "$pod" | sed "s/^/$index: /" >&2 || true
    kubectl exec "$pod" -- tar -cz -C shards . </dev/null | tar -xz -C "$out/shards" || lost=1
done <<<"$pods"
if ((lost)); then
    trap 'rm -rf "$scratch"' EXIT
    echo "error: not all shards could be fetched. The pods of $name keep them for an hour:" \
        "fetch /work/shards with kubectl cp, merge them, and delete the Job and its Secret" >&2
    exit 5
fi
"${TICKSWARM:-tickswarm}" merge --out="$out" -- "$out/shards"

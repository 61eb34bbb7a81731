#!/usr/bin/env bash
# Sourced by check.sh: deploy/kubernetes.sh against a real API server and Job controller.
# There is no container runtime, so this file stands in for the node: it runs the command of each pod
# that the controller makes, reports its state, and answers `kubectl exec` and `kubectl logs`.
# shellcheck disable=SC2154

mkdir -p kube/bin
openssl genrsa -out kube/accounts.key 2048 2>/dev/null
token=$(openssl rand -hex 16)
echo "$token,check,check,system:masters" >kube/tokens
daemon etcd etcd --data-dir kube/etcd
daemon apiserver kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 \
    --advertise-address=10.0.0.1 --endpoint-reconciler-type=none --cert-dir=kube/certificates \
    --service-cluster-ip-range=10.1.0.0/24 --token-auth-file=kube/tokens --authorization-mode=RBAC \
    --service-account-issuer=https://localhost --service-account-key-file=kube/accounts.key \
    --service-account-signing-key-file=kube/accounts.key
export KUBECONFIG=$PWD/kube/config KUBECACHEDIR=$PWD/kube/cache
cat >"$KUBECONFIG" <<END
clusters:
  - name: check
    cluster: { server: "https://127.0.0.1:6443", certificate-authority: certificates/apiserver.crt }
users: [{ name: check, user: { token: "$token" } }]
contexts: [{ name: check, context: { cluster: check, user: check } }]
current-context: check
END
await kubectl get namespace default
daemon controller kube-controller-manager --kubeconfig="$KUBECONFIG" --secure-port=0 \
    --leader-elect=false --controllers=job,serviceaccount,garbagecollector
await kubectl get serviceaccount default
kubectl label namespace default pod-security.kubernetes.io/enforce=restricted

field() { kubectl get "$1" --output "jsonpath=$2"; }

# tell POD READY [STATE]: each pod also has a sidecar, which comes first and is always ready.
tell() {
    local running='{"running": {"startedAt": "2026-01-01T00:00:00Z"}}'
    kubectl patch "$1" --subresource=status --type=merge --patch "{\"status\": {\"phase\": \"Running\",
        \"containerStatuses\": [{\"name\": \"proxy\", \"ready\": true, \"state\": $running},
            {\"name\": \"shard\", \"ready\": $2, \"state\": ${3:-$running}}]}}"
}

run_pod() {
    local index='{.metadata.annotations.batch\.kubernetes\.io/job-completion-index}' names
    names=$(field "$1" '{.spec.containers[0].env[*].name}')
    [[ $names == "TICKSWARM_SHARDS JOB_COMPLETION_INDEX" ]]
    mkdir -p "kube/$1/bundle" && cd "kube/$1" && chmod 777 .
    field "secret/$(field "$1" '{.spec.volumes[1].secret.secretName}')" '{.data.bundle\.tgz}' |
        base64 -d >bundle/bundle.tgz
    TICKSWARM_SHARDS=$(field "$1" '{.spec.containers[0].env[0].value}') \
    JOB_COMPLETION_INDEX=$(field "$1" "$index") \
        setpriv --reuid="$(field "$1" '{.spec.securityContext.runAsUser}')" \
        sh -c "$(field "$1" '{.spec.containers[0].command[2]}')" 2>log &
    tell "$1" false
    await test -e ended
    tell "$1" true || true
}

node() {
    await sh -c 'kubectl get pods --output name | wc -l | grep -x 3'
    for pod in $(kubectl get pods --output name); do
        run_pod "$pod" &
    done
    wait
}

cp "$TICKSWARM" kube/bin/tickswarm
cat >kube/bin/kubectl <<END
#!/bin/sh
case \$1 in
exec) [ "\$4" = shard ] && [ ! -e "$PWD/kube/broken" ] && cd "$PWD/kube/pod/\$2" && shift 5 && exec "\$@" ;;
logs) exec cat "$PWD/kube/pod/\$2/log" ;;
*) exec "$(command -v kubectl)" "\$@" ;;
esac
END
chmod +x kube/bin/kubectl
PATH=$PWD/kube/bin:$PATH
await_no_job() {
    await sh -c 'kubectl get jobs,pods,secrets 2>&1 | grep "No resources"'
    rm -rf kube/pod
}
await_load() {
    await sh -c 'find kube/pod -name journal.jsonl -size +0 | wc -l | grep -x 3'
}
deploy=("$repository/deploy/kubernetes.sh" registry.example.test/tickswarm:0.1.0 3)

# With no node, the pods stay pending past the start.
LEAD=1 exits 4 "${deploy[@]}" pending "${load[@]}"
await_no_job

daemon node node
LEAD=$((2 * LEAD)) witnessed "kubernetes out" "${deploy[@]}" "kubernetes out" "${load[@]}"
await_no_job

LEAD=$((2 * LEAD))
long=("${load[@]}" --target practice --duration 10m)

# A pod is evicted. The others end early, and what they measured is kept.
daemon node node
exits 4 "${deploy[@]}" evicted "${long[@]}" &
script=$!
await_load
victim=$(kubectl get pods --output name | head -n 1)
tell "$victim" false '{"terminated": {"exitCode": 137}}'
kubectl patch "$victim" --subresource=status --type=merge --patch '{"status": {"phase": "Failed"}}'
wait "$script"
exits 4 "$TICKSWARM" merge evicted/shards --partial --out evicted
grep '"missing": 1' evicted/run.json
kill "$(cat "kube/$victim/profile/shard.pid")"
await_no_job

# The script is ended: so is the load, and all three shards are kept.
daemon node node
"${deploy[@]}" cancelled "${long[@]}" &
script=$!
await_load
kill "$script"
exits 130 wait "$script"
"$TICKSWARM" merge cancelled/shards --out cancelled || true
grep '"missing": 0' cancelled/run.json
await_no_job

# Nothing can be fetched: the pods stay, and the Secret goes.
daemon node node
touch kube/broken
exits 5 "${deploy[@]}" unfetched "${load[@]}" --target practice
[[ $(kubectl get jobs,pods,secrets --output name | cut -c 1-3 | xargs) == "job pod pod pod" ]]
kube-apiserver --version

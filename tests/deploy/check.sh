#!/usr/bin/env bash
# Runs each recipe in deploy/ on the real scheduler, and holds the merged run to the witness's counts.
#
#   sudo tests/deploy/check.sh [slurm] [ssh] [kubernetes]
#
# It needs Debian's slurm-wlm, munge, openssh-server, parallel, rsync and iproute2, and on PATH etcd,
# kube-apiserver, kube-controller-manager and kubectl (conda-forge: etcd, kubernetes-server,
# kubernetes-client). TICKSWARM is the command to test (target/release/tickswarm).
# Everything runs in namespaces of its own, which have only loopback and end with this script.
set -euo pipefail

if [[ -z ${IN_NAMESPACES-} ]]; then
    IN_NAMESPACES=1 exec unshare --net --uts --pid --mount-proc --kill-child "$0" "$@"
fi
repository=$(realpath "$(dirname "$0")/../..")
TICKSWARM=$(realpath "${TICKSWARM:-$repository/target/release/tickswarm}")
export TICKSWARM LEAD=${LEAD:-15} PATH=$PATH:/usr/sbin
witness=$(python3 "$repository/benches/witness/witness.py")
ip link set lo up
# Slurm resolves no name on a machine whose only address is 127.0.0.1.
ip address add 10.0.0.1/32 dev lo
hostname localhost
mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/check && cd /run/check

daemons=()
# daemon NAME COMMAND...
daemon() {
    "${@:2}" >"$1.log" 2>&1 &
    daemons+=($!)
}
stop_daemons() {
    kill -KILL "${daemons[@]}" 2>/dev/null || true
    wait "${daemons[@]}" 2>/dev/null || true
    daemons=()
}
trap '(($? == 0)) || tail -n 8 ./*.log >&2; stop_daemons' EXIT

await() {
    local deadline=$((SECONDS + 180))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || { echo "gave up waiting for: $*" >&2 && exit 1; }
        sleep 0.5
    done
}

# exits CODE COMMAND...
exits() {
    local code=0
    "${@:2}" || code=$?
    ((code == $1)) || { echo "exit $code, not $1, from: ${*:2}" >&2 && exit 1; }
}

# The threshold fails in each shard and holds in the whole. The label must arrive as it is typed.
mkdir "my profile"
{ echo name && seq -f 'player%g' 60; } >"my profile/the accounts.csv"
cat >"my profile/sixty.toml" <<'END'
target = "127.0.0.1:25565"
load = { bots = 60, ramp = "1s", duration = "3s", late_budget = "100%" }
accounts.file = "the accounts.csv"
thresholds = { joins = "== 60", online = "> 0%" }
minecraft.view_distance = 2
practice.flags = "--flat"
END
export FILES="the accounts.csv"
# shellcheck disable=SC2016
label='it'\''s {} $(id) & "x"'
# shellcheck disable=SC2034 # The recipes' checks use it.
load=("my profile/sixty.toml" --label "$label")

# witnessed OUT COMMAND...: the command must leave in OUT what the witness counted.
witnessed() {
    "$witness" --port 25565 --encrypt >witness.log &
    local id=$!
    await grep -q port witness.log
    "${@:2}"
    kill "$id" && wait "$id"
    python3 - "$1" "$label" <<'END'
import csv, json, pathlib, sys

out, seen = pathlib.Path(sys.argv[1]), json.loads(open("witness.log").readlines()[-1])
rows = csv.DictReader((out / "throughput.csv").open())
total = {row["counter"]: int(row["total"]) for row in rows if row["stage"] == "all"}
run = json.loads((out / "run.json").read_text())
assert (run["merged"], run["label"]) == ({"shards": 3, "missing": 0}, sys.argv[2]), run
assert total["joins"] == seen["joins"] == 60, (total, seen)
assert total["moves_sent"] == seen["all_moves"] > 0, (total, seen)
assert (out / "report.html").exists()
print(f"ok: {out}: 60 joins and {seen['all_moves']} moves, as the witness counted")
END
}

(($#)) || set -- slurm ssh kubernetes
for recipe; do
    # shellcheck source=/dev/null
    source "$repository/tests/deploy/$recipe.bash"
    stop_daemons
done

#!/usr/bin/env bash
# Sourced by check.sh: deploy/ssh.sh through an sshd that stands for three hosts.
# shellcheck disable=SC2154

mkdir -p ssh/home /run/sshd
ssh-keygen -q -t ed25519 -N '' -f ssh/host
ssh-keygen -q -t ed25519 -N '' -f ssh/user
echo "127.0.0.* $(cat ssh/host.pub)" >ssh/known
cat >ssh/server <<END
ListenAddress 127.0.0.1
ListenAddress 127.0.0.2
ListenAddress 127.0.0.3
HostKey $PWD/ssh/host
AuthorizedKeysFile $PWD/ssh/user.pub
AuthenticationMethods publickey
PidFile none
SetEnv HOME=$PWD/ssh/home
ForceCommand $PWD/ssh/shell
END
# While the file `broken` exists, nothing can be copied from a host.
cat >ssh/shell <<'END'
#!/bin/bash
cd && [[ ! -e ../broken || $SSH_ORIGINAL_COMMAND != *--sender* ]] && eval "$SSH_ORIGINAL_COMMAND"
END
chmod +x ssh/shell
cat >ssh/client <<END
IdentityFile $PWD/ssh/user
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile $PWD/ssh/known
BatchMode yes
END
daemon sshd "$(command -v sshd)" -D -e -f "$PWD/ssh/server"
export PARALLEL_SSH="ssh -F $PWD/ssh/client" PARALLEL_HOME=$PWD/ssh REMOTE_TICKSWARM=$TICKSWARM
await ssh -F ssh/client 127.0.0.3 true

printf '\357\273\277127.0.0.1\r\n\r\n# a comment\r\n 127.0.0.2 \r\n127.0.0.3' >hosts
witnessed "ssh out" "$repository/deploy/ssh.sh" hosts "ssh out" "${load[@]}"
exits 1 grep -r "" ssh/home

# The copy back fails: the hosts keep their shards, and nothing of the profile.
touch ssh/broken
exits 2 "$repository/deploy/ssh.sh" hosts "no copy" "${load[@]}" --target practice
rm ssh/broken
exits 1 grep -r player1 ssh/home
"$TICKSWARM" merge ssh/home/tickswarm-*/shards --out "no copy" || true
grep '"missing": 0' "no copy/run.json"
rm -r ssh/home/tickswarm-*

# Nothing listens on the last of these.
printf '127.0.0.1\n127.0.0.4\n' >hosts
FILES="" exits 2 "$repository/deploy/ssh.sh" hosts "one down" smoke --ramp 0 --duration 1 \
    --set load.late_budget=100%
exits 4 "$TICKSWARM" merge "one down/shards" --partial --out "one down"
ssh -V

#!/usr/bin/env bash
# Sourced by the recipes that have no shared file system: packs what a shard needs into one archive.

refuse() {
    echo "error: $*" >&2
    exit 2
}

# claim OUT: makes OUT/shards, unless OUT holds a run.
claim() {
    [[ ! -e $1/shards && ! -e $1/run.json ]] || refuse "$1 already holds a run; pick another folder"
    mkdir -p -- "$1/shards" || exit 5
}

# bundle FOLDER COMMAND LEAD PROFILE [FLAGS OF RUN]...
# Writes FOLDER/bundle.tgz with the profile, the FILES beside it, and shard.sh, which runs COMMAND
# with these arguments and its own, and leaves its process id in shard.pid.
# Sets `start` to LEAD seconds from now.
bundle() {
    local folder=$1 command=$2 lead=$3 profile=$4 files word quote="'\\''"
    shift 4
    mkdir "$folder/bundle"
    if [[ $profile == *[./]* || -f $profile ]]; then
        [[ -f $profile ]] || refuse "there is no file $profile"
        IFS=: read -ra files <<<"${FILES-}"
        tar -ch -C "$(dirname -- "$profile")" -- "${profile##*/}" ${files[@]+"${files[@]}"} |
            tar -x -C "$folder/bundle" || refuse "FILES must list paths under the profile's folder"
        profile=./${profile##*/}
    elif [[ -n ${FILES-} ]]; then
        refuse "FILES go with a profile that is a file; \`tickswarm profiles $profile\` prints one"
    fi
    start=$(($(date +%s) + lead))
    # As a script of quoted words, no text of the user's passes through ssh, parallel or YAML.
    {
        printf 'echo $$ >shard.pid\nexec'
        for word in "$command" run "$profile" "$@" --start-at "$start"; do
            printf " '%s'" "${word//\'/$quote}"
        done
        printf ' "$@" >/dev/null\n'
    } >"$folder/bundle/shard.sh"
    tar -czf "$folder/bundle.tgz" -C "$folder/bundle" .
}

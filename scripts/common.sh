# Helpers for the scripts beside this file.
# shellcheck shell=bash

say() { echo "${0##*/}: $*" >&2; }
has() { command -v "$1" >/dev/null; }

# fail CAUSE FIX
fail() {
    say "$1"
    echo "  fix: $2" >&2
    exit 1
}

as_root() {
    if [[ $(id -u) == 0 ]]; then
        "$@"
    else
        has sudo || fail "this step needs root, and sudo is missing: $*" "run it as root, or install sudo"
        sudo --preserve-env=http_proxy,https_proxy,no_proxy "$@"
    fi
}

apt_install() {
    has apt-get || fail "missing, and there is no apt-get to install them: $*" "install them with your package manager"
    say "installing $*"
    # apt refuses to work after an interrupted installation.
    as_root env DEBIAN_FRONTEND=noninteractive dpkg --configure -a
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# need COMMAND[:PACKAGE]...
need() {
    local wanted missing=()
    for wanted; do has "${wanted%:*}" || missing+=("${wanted#*:}"); done
    ((${#missing[@]} == 0)) || apt_install "${missing[@]}"
}

# Debian's own Rust is too old to build this crate.
need_cargo() {
    has cargo || PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    has cargo || fail "cargo is missing" "install Rust with rustup; Cargo.toml names the oldest version that works"
}

is_new_node() { "$1" -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' 2>/dev/null; }

# Names a folder with Node 22 or later in DSH_TEST_NODE_BIN, unless PATH has one. Call it from the repository's root.
need_node() {
    if [[ -n ${DSH_TEST_NODE_BIN:-} ]] || is_new_node node; then return; fi
    local prefix=$PWD/target/node
    if ! is_new_node "$prefix/bin/node"; then
        has micromamba || fail "the tests need Node 22 or later, and there is no micromamba to install it" \
            "put a newer Node on PATH, or name its folder in DSH_TEST_NODE_BIN"
        say "installing Node 24 in $prefix"
        rm -rf "$prefix"
        micromamba create -y -q -p "$prefix" -c conda-forge nodejs=24
    fi
    export DSH_TEST_NODE_BIN=$prefix/bin
}

# Call it from the repository's root.
crate_version() { sed -n '/^version = /{s/^version = "\(.*\)".*/\1/p;q;}' Cargo.toml; }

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

#!/bin/bash
# Runs each step in a fresh copy of a minimal Debian 12, which is made once and kept in $ROOTS.
#
#   test-install.sh PACKAGE STEP...
#
#   deb      installs the package, counts words on a cluster, and purges it
#   units    boots the root in a virtual machine, and runs a cluster under the package's systemd units
#   source   clones the last commit from a git URL, runs `make install`, and counts words
#   demo     runs `make demo` in a checkout of the last commit
#   test     runs `make test` likewise
set -euo pipefail
package=$1
shift
roots=${ROOTS:-${XDG_CACHE_HOME:-$HOME/.cache}/spate/roots}

make_base() {
    local mirror
    mirror=$(packaging/mirror.sh)
    rm -rf --one-file-system "$roots/base.new"
    mkdir -p "$roots"
    unshare --mount --propagation private debootstrap --variant=minbase bookworm "$roots/base.new" "$mirror" \
        >"$roots/base.log" || { tail "$roots/base.log" && false; }
    mv "$roots/base.new" "$roots/base"
}

make_root() {
    rm -rf --one-file-system "$root"
    cp --archive --reflink=auto "$roots/base" "$root"
    cp --dereference /etc/hosts /etc/resolv.conf "$root/etc"
    apt-config dump | sed -nE '/^Acquire::(Check-|https?::)/p' >"$root/etc/apt/apt.conf.d/50machine"
    echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/speed"
    # The root shares the machine's network, where no package may start a server.
    install -m 755 <(printf '#!/bin/sh\nexit 101\n') "$root/usr/sbin/policy-rc.d"
    cp -r packaging/checks "$root/opt"
    inside apt-get -qq update
}

inside() { # COMMAND...
    packaging/enter.sh "$root" "$@"
}

add() { # OPTION OR PACKAGE...
    inside apt-get -qq --yes -o Dpkg::Use-Pty=0 install "$@" >/dev/null
}

step_deb() {
    cp "$package" "$root/opt/spate.deb"
    add --no-install-recommends /opt/spate.deb
    inside /opt/checks/package.sh
}

step_units() {
    cp "$package" "$root/opt/spate.deb"
    add --no-install-recommends linux-image-cloud-amd64 systemd bubblewrap
    add /opt/spate.deb
    rm "$root/usr/sbin/policy-rc.d"
    packaging/boot.sh "$root" /opt/checks/units.sh
}

step_source() {
    git clone --quiet --bare --no-local . "$root/srv/spate.git"
    add --no-install-recommends git
    inside git clone --quiet file:///srv/spate.git
    inside spate/scripts/packages.sh install build
    inside make --directory spate --jobs "$(nproc)" install >/dev/null
    cp conf/wordcount.yaml "$root/opt"
    inside rm -r spate # nothing may depend on the clone
    inside runuser --user nobody /opt/checks/local-cluster.sh /opt/wordcount.yaml
}

# A minimal root lacks even make.
run_readme_command() { # TARGET
    grep -q "^make $1 " README.md
    mkdir "$root/root/spate"
    git archive HEAD | tar --extract --directory "$root/root/spate"
    add --no-install-recommends make
    inside env --chdir spate make "$1"
}

step_demo() {
    run_readme_command demo
}

step_test() {
    run_readme_command test
}

refuse() {
    echo "test-install: $1" >&2
    exit 2
}

((EUID == 0)) || refuse "this needs root"
for step; do
    declare -F "step_$step" >/dev/null || refuse "there is no step '$step'"
done
[[ -d $roots/base ]] || make_base
for step; do
    root=$roots/$step
    echo "==== $step, in $root, which is kept if it fails"
    make_root
    "step_$step"
    rm -rf --one-file-system "$root"
done
echo "$# passed, 0 failed"

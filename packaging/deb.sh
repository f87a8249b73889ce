#!/bin/sh
# Makes a Debian package of a tree that `make install PREFIX=/usr` has filled.
#
#   VERSION=... SOURCE_DATE_EPOCH=... deb.sh TREE OUTPUT_FOLDER
set -eu
umask 022
tree=$(realpath "$1")
output=$2
documents=$tree/usr/share/doc/spate
maintainer="${DEBFULLNAME:-Unnamed builder} <${DEBEMAIL:-builder@spate.invalid}>"
architecture=$(dpkg --print-architecture)
# Each of these serves one connector. The other libraries that are loaded on demand are recommended.
connector_libraries='libmosquitto1|libpq5|librdkafka1'

add_settings() {
    install -D -m 600 -t "$tree/etc/spate" conf/systemd/*.env
    install -D -m 644 packaging/debian/lintian-overrides "$tree/usr/share/lintian/overrides/spate"
    mkdir "$tree/usr/share/zsh/vendor-completions"
    mv "$tree/usr/share/zsh/site-functions/_spate" "$tree/usr/share/zsh/vendor-completions"
    rmdir "$tree/usr/share/zsh/site-functions"
}

add_documents() {
    mkdir -p "$documents/examples"
    cp -r README.md docs packaging/debian/copyright "$documents"
    tar --create --directory conf --exclude systemd --exclude __pycache__ . | tar --extract --directory "$documents/examples"
    ln -s examples "$documents/conf" # which the pages link to
    chmod -R u=rwX,go=rX "$documents"
    printf 'spate (%s) unstable; urgency=medium\n\n  * Version %s.\n\n -- %s  %s\n' "$VERSION" "$VERSION" \
        "$maintainer" "$(date --utc --rfc-email --date "@$SOURCE_DATE_EPOCH")" >"$documents/changelog"
    gzip -9 --no-name "$documents/changelog" "$tree/usr/share/man/man1/spate.1"
}

# dpkg-shlibdeps wants to run in a source package.
linked_packages() ( # FILE
    mkdir -p "$tree.source/debian"
    cd "$tree.source"
    echo 'Source: spate' >debian/control
    found=$(dpkg-shlibdeps -O "$1")
    echo "${found#shlibs:Depends=}"
)

loaded_packages() { # OPTIONS OF GREP...
    grep -rhE --include '*.c' '^DYNAMIC_DEFINE' cli coordinator engine operators worker |
        sed 's/.*"\(.*\)".*/\1/' | sort -u | grep -xE "$@" | paste -sd , | sed 's/,/, /g'
}

write_control() {
    depends=$(linked_packages "$tree/usr/bin/spate")
    solver=$(linked_packages "$tree/usr/lib/spate/glpk.so" | grep -o 'libglpk[^,]*')
    size=$(find "$tree" -printf '%y %s\n' | awk '{ sum += $1 == "f" ? int(($2 + 1023) / 1024) : 1 } END { print sum }')
    sed -e "s/@VERSION@/$VERSION/" -e "s/@ARCHITECTURE@/$architecture/" -e "s/@SIZE@/$size/" \
        -e "s/@MAINTAINER@/$(printf %s "$maintainer" | sed 's/[&/\]/\\&/g')/" -e "s/@DEPENDS@/$depends/" \
        -e "s/@RECOMMENDS@/$solver, $(loaded_packages -v "$connector_libraries")/" \
        -e "s/@SUGGESTS@/$(loaded_packages "$connector_libraries")/" packaging/debian/control >"$tree/DEBIAN/control"
    rm -r "$tree.source"
}

add_metadata() {
    install -D -m 755 -t "$tree/DEBIAN" packaging/debian/postinst packaging/debian/prerm packaging/debian/postrm
    (cd "$tree" && find etc -type f -printf '/%p\n' | LC_ALL=C sort >DEBIAN/conffiles)
    (cd "$tree" && find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums)
    write_control
}

strip --strip-unneeded --remove-section .comment --remove-section .note "$tree/usr/bin/spate" "$tree"/usr/lib/spate/*.so
add_settings
add_documents
add_metadata
find "$tree" -exec touch --no-dereference --date "@$SOURCE_DATE_EPOCH" {} +
dpkg-deb --root-owner-group --build "$tree" "$output/spate_${VERSION}_$architecture.deb"

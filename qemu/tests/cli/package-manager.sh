#!/bin/sh
# Stands in for each program that set-up calls, by the name that it is called by.
name=${0##*/}
echo "$name $*" >> "$DESK/asked"
emulator() {
    /bin/mkdir -p "$1"
    printf '#!/bin/sh\necho "$0"\n' > "$1/qemu-system-arm"
    /bin/chmod +x "$1/qemu-system-arm"
}
case "$name $*" in
"rustc -vV") printf 'rustc 1.0.0\nbinary: rustc\ncommit-hash: 0123456789ab\ncommit-date: 2015-01-01\nhost: h\nrelease: 1.0.0\n' ;;
rustc*) echo "$DESK/toolchain" ;;
"rustup target add"*)
    [ -z "$RUSTUP_FAILS" ] || exit 1
    /bin/mkdir -p "$DESK/toolchain/lib/rustlib/$3/lib"
    : > "$DESK/toolchain/lib/rustlib/$3/lib/libcore-0.rlib" ;;
"sudo -n true") [ -z "$NO_ROOT" ] ;;
sudo* | env*) exec /usr/bin/env "$@" ;;
apt-cache*) printf 'Size: 5000000\nInstalled-Size: 20000\n' ;;
apt-get*--simulate*) printf '%b\nInst qemu-system-arm (7.2 Debian [amd64])\n' "$ALSO" ;;
apt-get*" install "*)
    echo "Chatter of the package manager"
    [ -z "$APT_FAILS" ] || exit 100
    emulator "$DESK/bin" ;;
apt-get*" download "*) : > qemu.deb ;;
dpkg-deb*) emulator "$3/usr/bin" ;;
esac

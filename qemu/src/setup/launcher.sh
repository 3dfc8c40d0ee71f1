#!/bin/sh
# Written by MOC's tool: starts the program of this name from the packages unpacked beside it.
MOC_ROOT=${0%/*}/../root
for lib in "$MOC_ROOT"/usr/lib/*-linux-gnu* "$MOC_ROOT"/lib/*-linux-gnu*; do
    [ -d "$lib" ] || continue
    export LD_LIBRARY_PATH="$lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
    export LIBRARY_PATH="$lib${LIBRARY_PATH:+:$LIBRARY_PATH}"
done
# MPICH's compiler has its paths built in. Open MPI and its libraries can be told theirs.
for include in "$MOC_ROOT"/usr/include/*-linux-gnu*/mpich; do
    [ ! -d "$include" ] || export CPATH="$include${CPATH:+:$CPATH}"
done
[ ! -d "$MOC_ROOT/etc/openmpi" ] || export OPAL_DESTDIR="$MOC_ROOT" PMIX_DESTDIR="$MOC_ROOT"
export MOC_ROOT
exec "$MOC_ROOT/usr/bin/${0##*/}" "$@"

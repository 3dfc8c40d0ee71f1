#!/bin/sh
# Starts the firmware anew, in one of the two ways that remoteproc has.
set -e
core=/sys/class/remoteproc/remoteproc0
stop() { [ "$(cat $core/state)" = offline ] || echo stop >$core/state; }
case $1 in
load)
    stop
    ;;
attach)
    stop
    # The driver looks for a running core only when it is loaded. The tool acts as the boot loader.
    rmmod stm32_rproc
    devmem 0x50704008 32 1
    until [ $(($(devmem 0x50704008))) = 0 ]; do sleep 0.1; done
    insmod /stm32_rproc.ko
    ;;
*)
    echo "usage: firmware load|attach" >&2
    exit 2
    ;;
esac
echo start >$core/state

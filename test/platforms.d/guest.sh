# shellcheck shell=bash disable=SC2154  # pieces comes from test/platforms
# Boots a guest under software emulation, with no network device, and runs one command in it as root.

boot_seconds=300
run_seconds=3600

# write_initrd KERNEL FILE
write_initrd() {
    local kernel=$1 files=$2.d
    mkdir -p "$files"/{modules,lower,memory,new}
    cp "$kernel/bin/busybox" "$files"
    cp "$pieces/mount-root" "$files/init"
    modprobe --dirname "$kernel" --set-version "$(ls "$kernel/lib/modules")" --show-depends --all \
        virtio_pci 9pnet_virtio 9p overlay | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
        tee "$files/modules/order" | xargs cp --target-directory="$files/modules"
    (cd "$files" && find . | cpio --quiet --create --format=newc) >"$2"
    rm -r "$files"
}

# run_guest PROCESSOR KERNEL ROOT FOLDER BOOT_OPTIONS COMMAND...
# The guest reads ROOT and the checkout. Only what it writes to FOLDER, its /guest, outlasts it.
# Returns the command's status.
run_guest() {
    local processor=$1 kernel=$2 root=$3 folder=$4 options=$5 machine share guest
    case $processor in
    x86_64) machine=(-cpu Nehalem) options+=" console=ttyS0" ;;
    aarch64) machine=(-machine virt -cpu "max,pauth-impdef=on,sve=off,sme=off") options+=" console=ttyAMA0" ;;
    esac
    for share in "root=$folder/root,readonly=on" "checkout=$PWD,readonly=on" "guest=$folder" \
        "modules=$kernel/lib/modules,readonly=on"; do
        machine+=(-fsdev "local,id=${share%%=*},security_model=none,path=${share#*=}"
            -device "virtio-9p-pci,fsdev=${share%%=*},mount_tag=${share%%=*}")
    done
    write_initrd "$kernel" "$folder/initrd"
    printf '%q ' "${@:6}" >"$folder/command"
    mkdir "$folder/root"

    # A plain bind mount leaves out this machine's /proc, /sys and /dev. With -icount the guest's clock follows
    # its instructions, so a busy machine does not look like a stalled job. With norandmaps the emulator can
    # reuse a library's translation in the next process.
    # shellcheck disable=SC2016
    unshare --mount sh -c 'mount --bind -o ro "$1" "$2" && shift 2 && exec "$@"' - "$root" "$folder/root" \
        timeout --foreground $run_seconds "qemu-system-$processor" -accel tcg -icount shift=3 -m 3G "${machine[@]}" \
        -nodefaults -nic none -display none -no-reboot -serial "file:$folder/console.log" \
        -kernel "$kernel"/boot/vmlinuz-* -initrd "$folder/initrd" \
        -append "quiet panic=-1 mitigations=off cryptomgr.notests norandmaps $options" </dev/null &
    guest=$!
    trap 'kill $guest; exit 130' INT TERM HUP

    local deadline=$((SECONDS + boot_seconds))
    while [[ ! -e $folder/output && -d /proc/$guest ]] && ((SECONDS < deadline)); do sleep 0.5; done
    if [[ -e $folder/output ]]; then
        tail --lines=+1 --follow --pid=$guest "$folder/output" &
    elif [[ -d /proc/$guest ]]; then
        kill $guest
    fi
    wait
    trap - INT TERM HUP

    [[ ! -s $folder/status ]] || return "$(<"$folder/status")"
    if [[ -e $folder/output ]]; then echo "the guest ended before its command"; else echo "the guest never booted"; fi
    tail --lines=30 "$folder/console.log"
    return 125
}

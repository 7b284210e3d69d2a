# shellcheck shell=bash
# Fills a guest's folder with an installed pmix-watch and the test programs, since compiling in a guest is slow.

# build_product BUILD PREFIX CMAKE_OPTION...
build_product() {
    cmake -S . -B "$1" -G Ninja -DPMIX_WATCH_WERROR=ON "${@:3}"
    cmake --build "$1" --parallel "$(nproc)" --target pmix-watch{,-monitor,-worker,-probe} plugin/all
    cmake --install "$1" --prefix "$2"
}

# build_programs FOLDER FLAG NAME...: into FOLDER/programs/FLAG, with the caller's `compiler` and `libraries`
build_programs() {
    local folder=$1/programs/$2 compile=("${compiler[@]}" -g -O2 "$2" -Wall -Werror -D_GNU_SOURCE) name
    mkdir -p "$folder"
    "${compile[@]}" -c -o "$folder/support.o" test/programs/support.c
    for name in "${@:3}"; do
        "${compile[@]}" -o "$folder/$name" -Itest/programs test/programs/*/"$name.c" "$folder/support.o" "${libraries[@]}"
    done
}

# build_for_x86_64 FOLDER
build_for_x86_64() {
    local compiler=(mpicc.openmpi) libraries=()
    if [[ -v PMIX_WATCH_PREFIX ]]; then cp -r "$PMIX_WATCH_PREFIX" "$1/prefix"; else build_product build "$1/prefix"; fi
    build_programs "$1" -O2 absent_rank allreduce_loop die_midway long_send receive_first
}

# build_for_aarch64 FOLDER ROOT
build_for_aarch64() {
    local root=$2 lib=$2/usr/lib/aarch64-linux-gnu
    local compiler=(aarch64-linux-gnu-gcc --sysroot="$root" -I"$lib/openmpi/include") libraries=("$lib/libmpi.so.40")
    fetch_aarch64_root "$root"
    PKG_CONFIG_LIBDIR=$lib/pkgconfig:$root/usr/share/pkgconfig PKG_CONFIG_SYSROOT_DIR=$root \
        build_product build/aarch64 "$1/prefix" -DBUILD_TESTING=OFF -DPMIX_WATCH_QUICK_BUILD=ON -DCMAKE_SYSROOT="$root" \
        -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER \
        -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++
    build_programs "$1" -O2 absent_rank allreduce_loop
    build_programs "$1" -O0 sleep_in_many_ways
    build_programs "$1" -mbranch-protection=standard absent_rank allreduce_loop sleep_in_many_ways watch_the_clock
}

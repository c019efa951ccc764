#!/usr/bin/env bash
# Rebuilds the game and takes the runs named, such as `build.sh good-1 bad-1`. Needs MinGW, Wine and aps5conv.
set -euo pipefail
src=$(cd "$(dirname "$0")" && pwd)
root=$(dirname "$src")
sampler=$root/../src
work=$(mktemp -d)
export LC_ALL=C.UTF-8 WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml=" WINEPREFIX=$work/prefix
trap 'wineserver -k 2>/dev/null || true; rm -rf "$work"' EXIT
cd "$work"
wineboot -i >/dev/null 2>&1
cxx=x86_64-w64-mingw32-g++-posix
sysroot=$(dirname "$(dirname "$(command -v $cxx)")")
flags=(-std=c++17 -O2 -ffunction-sections -static "-ffile-prefix-map=$work=C:/build/game" "-ffile-prefix-map=$sysroot=sysroot")
mkdir src crt
cp "$src"/*.cpp "$sampler/sampler.h" src
for name in dllcrt2.o crt{begin,end}.o lib{mingw32,mingwex,msvcrt,gcc}.a; do
    x86_64-w64-mingw32-strip -g -o "crt/$name" "$($cxx -print-file-name=$name)"
done
# Rewrite every 2 s and at the end; sample every 3 ms, and keep no thread file.
sed -e 's/milliseconds(500)/milliseconds(2000)/; s/^        sleep_ms(1);/        sleep_ms(3);/; /tick % 4/d' \
    -e 's/sampling_thread.join();/& rewrite_files();/' "$sampler/sampler.cpp" >src/sampler.cpp

for run in "$@"; do
    build=${run%-*}
    stamp=$((1770000000 + $(cksum <<<"$build" | cut -d' ' -f1) % 100000))
    mkdir "$run"
    SOURCE_DATE_EPOCH=$stamp $cxx "${flags[@]}" -Bcrt/ -Lcrt -g "-D${build^^}" -shared -o libAgc.prx src/driver.cpp
    if [ ! -e app.exe ]; then
        $cxx "${flags[@]}" -Wl,--gc-sections -o app.exe src/{app,sampler}.cpp libAgc.prx
        SOURCE_DATE_EPOCH=1770000000 x86_64-w64-mingw32-strip -g app.exe
    fi
    cp app.exe libAgc.prx "$run"
    (
        cd "$run"
        aps5conv watch cpu.collapsed.txt --into watched --quiet & watcher=$!
        wine app.exe 30 "$(printf %08x $stamp)"
        sleep 2
        kill $watcher
        gzip -n aps5-bench-*.json
        mkdir libs && mv libAgc.prx libs
        rm cpu.txt threads.txt
    )
    rm -rf "${root:?}/$run" && cp -r "$run" "$root"
done

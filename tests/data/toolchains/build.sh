#!/usr/bin/env bash
# Rebuilds the modules that need LLVM's compiler and linker. Made with Debian 12's clang-19 and lld-19.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cp "$here"/*.c "$here"/*.cpp "$work"
cd "$work"

compile() { clang-19 -c -O1 -g -ffile-compilation-dir=. "$@"; }
link() {
    local name=$1
    shift
    lld-link-19 /dll /noentry /nodefaultlib /brepro /debug /pdbsourcepath:'C:\src' "/pdbaltpath:$name.pdb" "/out:$name.dll" "$@"
    install -m 644 "$name.dll" "$here"
    gzip -9n <"$name.pdb" >"$here/$name.pdb.gz" # Most of a small PDB is padding.
}

msvc=(--target=x86_64-pc-windows-msvc -gno-codeview-command-line -ffunction-sections)
compile "${msvc[@]}" folded.cpp -o folded.obj
link folded /opt:icf folded.obj
compile "${msvc[@]}" -DAPART folded.cpp -o apart.obj
link apart /opt:icf apart.obj
compile "${msvc[@]}" -DNO_AUDIO folded.cpp -o video.obj
link video /opt:icf video.obj

compile --target=x86_64-w64-mingw32 -gcodeview -gno-codeview-command-line inlined.c -o inlined.obj
compile --target=x86_64-w64-mingw32 -gdwarf startup.c -o startup.obj
link codeview /lldmingw /debug:full,dwarf inlined.obj startup.obj

# inlined.sym describes these three. It is written by hand, from `objdump -d` and `llvm-dwarfdump --debug-info --debug-line`.
compile --target=x86_64-linux-gnu -fPIC inlined.c -o inlined.o
elf() { ld.lld-19 -shared --build-id=0x00112233445566778899aabbccddeeff01020304 inlined.o "$@"; }
elf -o unstripped.so
elf -s -o stripped.so
elf -s --image-base=0x400000 -o based.so

compile --target=x86_64-linux-gnu -fPIC scattered.c -o scattered.o
ld.lld-19 -shared scattered.o -o scattered.so
install -m 644 ./*.so "$here"

#!/bin/sh
# Writes an archive that supplies what an older shared C++ library lacks: cxx_supplement.sh ARCHIVE
#
# It is the compiler's own libstdc++.a, but for one member. std::exception_ptr needs a private
# function of that member, which would bring along a second terminate handler.
set -eu
work=$(mktemp -d "$1.XXXXXX")
trap 'rm -r "$work"' EXIT
cp "$("$CC" -print-file-name=libstdc++.a)" "$work/archive"
"$CC" -x c++ -O2 -fPIC -fvisibility=hidden -c -o "$work/eh_terminate.o" - <<'END'
#include <exception>
namespace __cxxabiv1 {
void __terminate(std::terminate_handler) noexcept { std::terminate(); }
}
END
"$CC-ar" r "$work/archive" "$work/eh_terminate.o"
mv "$work/archive" "$1"

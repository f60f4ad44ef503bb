// What a program's C++ dialect and standard library must have in common with those of libmpixx.so.
#pragma once

#if __cplusplus < 202002L
// A missing header ends the compilation at once. After #error, hundreds of errors would follow.
#include <mpixx: the native API needs C++20, so compile with -std=c++20 or later>
#endif

#include <vector>

#if !defined(__GLIBCXX__)
static_assert(false, "mpixx: the native API needs libstdc++, so compile without -stdlib=libc++");
#elif !_GLIBCXX_USE_CXX11_ABI
static_assert(false, "mpixx: the native API cannot be used with -D_GLIBCXX_USE_CXX11_ABI=0");
#endif

// The soname parts one release's programs from another's library. Programs of 0.2.0 ask for no
// soname, so the classes through which a program can first enter the library have this tag in their
// symbols, which those programs then fail to find.
#define MPIXX_ENTRY_CLASS [[gnu::abi_tag("v3")]]

namespace mpixx::detail {

/// _GLIBCXX_DEBUG gives the containers of `std` another layout. Those of `unchecked` keep the usual
/// one, so they are what a program and the library share as a member or as a result. Their mangled
/// names do change, so a function of the library takes a `std::span` instead.
#ifdef _GLIBCXX_DEBUG
namespace unchecked = std::__cxx1998;
#else
namespace unchecked = std;  // NOLINT(misc-unused-alias-decls): other headers use it.
#endif

}  // namespace mpixx::detail

// Has the dynamic loader take our libraries in place of MPICH's; see rtld-audit(7).
//
// LD_LIBRARY_PATH would lose to a program's DT_RPATH. LD_PRELOAD would put MPI into every process
// of a job, and could not serve `dlopen` with a path. This is asked for each library just before
// the loader looks for it, and has no part in any call. It uses only the C library.
#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "launch/drop_in/mpich_names.hpp"

namespace {

const char* last_part(const char* path) {
  const char* const slash = std::strrchr(path, '/');
  return slash != nullptr ? slash + 1 : path;
}

/// Names our library for a file such as libmpi.so.12 or libmpi.so.12.2.2, or gives null.
const char* replacement(const char* path) {
  const char* const file = last_part(path);
  for (const std::string_view name : mpixx::launch::mpich_names) {
    if (std::strncmp(file, name.data(), name.size()) != 0) continue;
    if (file[name.size()] == '\0' || file[name.size()] == '.') return name.data();
  }
  return std::strcmp(file, "libmpi_abi.so.1") == 0 ? "libmpi_abi.so.1" : nullptr;
}

/// Says whether a path leads to a C++ library older than GCC 12's, which mpixx cannot run on.
bool is_old_cxx_library(const char* path) {
  std::array<char, PATH_MAX> real{};
  return std::strcmp(last_part(path), "libstdc++.so.6") == 0 &&
         ::realpath(path, real.data()) != nullptr &&
         ::strverscmp(last_part(real.data()), "libstdc++.so.6.0") > 0 &&
         ::strverscmp(last_part(real.data()), "libstdc++.so.6.0.30") < 0;
}

}  // namespace

extern "C" {

unsigned la_version(unsigned version) { return version; }

/// The loader holds its lock here. It asks for a name, and then for each path that it tries.
char* la_objsearch(const char* name, uintptr_t* /*cookie*/, unsigned stage) {
  // The loader then goes on to the system's C++ library, which serves the program too.
  if (stage == LA_SER_RUNPATH && is_old_cxx_library(name)) return nullptr;
  static std::array<char, PATH_MAX> path;
  const char* ours = replacement(name);
  // An interpreter may ask for libmpi.so, which is a link to whichever MPI is installed.
  if (ours == nullptr && std::strncmp(last_part(name), "libmpi", 6) == 0 &&
      last_part(name) != name && ::realpath(name, path.data()) != nullptr) {
    ours = replacement(path.data());
  }
  Dl_info self;
  if (ours == nullptr || ::dladdr(reinterpret_cast<void*>(&last_part), &self) == 0) {
    return const_cast<char*>(name);
  }
  const int folder = static_cast<int>(last_part(self.dli_fname) - self.dli_fname);
  std::snprintf(path.data(), path.size(), "%.*s%s", folder, self.dli_fname, ours);
  return path.data();
}

}  // extern "C"

// Has the dynamic loader take our libraries in place of another MPI's; see rtld-audit(7).
//
// LD_LIBRARY_PATH would lose to a program's DT_RPATH. LD_PRELOAD would put MPI into every process
// of a job, and could not serve `dlopen` with a path. This is asked for each library just before
// the loader looks for it, and has no part in any call.
//
// This file calls no library. The loader would give it a second copy of the C library, in which
// Valgrind reports errors, and which a debugger takes for the program's own.
#include <link.h>
#include <sys/syscall.h>

#include <array>
#include <climits>
#include <optional>

#include "launch/drop_in/replaced_libraries.hpp"

// The last number of the oldest libstdc++.so.6.0.N that the libraries run on. That is GCC 12's,
// unless the build links them against an older one.
#ifndef MPIXX_OLDEST_CXX_LIBRARY
#define MPIXX_OLDEST_CXX_LIBRARY 30
#endif

namespace {

/// The loader holds its lock while it calls this library, so these buffers need none.
using path_buffer = std::array<char, PATH_MAX>;
path_buffer replaced_path;
path_buffer followed_path;
path_buffer link_target;
/// This holds the start of LD_AUDIT's entry for this library, up to the last slash.
path_buffer own_folder;

/// Gives what follows `start` in `text`, or null if `text` begins otherwise.
const char* after(const char* text, const char* start) {
  for (; *start != '\0'; ++start, ++text) {
    if (*text != *start) return nullptr;
  }
  return text;
}

bool is_equal(const char* one, const char* other) {
  const char* const rest = after(one, other);
  return rest != nullptr && *rest == '\0';
}

template <class Char>
Char* last_part(Char* path) {
  Char* part = path;
  for (; *path != '\0'; ++path) {
    if (*path == '/') part = path + 1;
  }
  return part;
}

/// Writes `text`, as far as `stop` or as far as it fits, at a place in a buffer. It gives the place
/// in `text` at which it has ended.
const char* write_at(char* place, path_buffer& buffer, const char* text, char stop = '\0') {
  while (*text != '\0' && *text != stop && place != &buffer.back()) *place++ = *text++;
  *place = '\0';
  return text;
}

/// Works as readlink(2) does, with `link_target` as its buffer.
long read_link(const char* path) {
  constexpr long working_folder = -100;  // AT_FDCWD
  constexpr long room = PATH_MAX - 1;
#if defined(__x86_64__)
  long result = SYS_readlinkat;
  register long fourth asm("r10") = room;
  asm volatile("syscall"
               : "+a"(result)
               : "D"(working_folder), "S"(path), "d"(link_target.data()), "r"(fourth)
               : "rcx", "r11", "memory");
#elif defined(__aarch64__)
  register long result asm("x0") = working_folder;
  register const char* second asm("x1") = path;
  register char* third asm("x2") = link_target.data();
  register long fourth asm("x3") = room;
  register long number asm("x8") = SYS_readlinkat;
  asm volatile("svc 0"
               : "+r"(result)
               : "r"(second), "r"(third), "r"(fourth), "r"(number)
               : "memory");
#else
#error "read_link needs this processor's way of calling the kernel"
#endif
  return result;
}

/// Gives the name of the file that a path leads to, after all symbolic links.
const char* real_name(const char* path) {
  constexpr int most_links = 40;
  write_at(followed_path.data(), followed_path, path);
  for (int left = most_links; left > 0; --left) {
    const long length = read_link(followed_path.data());
    if (length <= 0) break;
    link_target[length] = '\0';
    char* const place =
        link_target[0] == '/' ? followed_path.data() : last_part(followed_path.data());
    write_at(place, followed_path, link_target.data());
  }
  return last_part(followed_path.data());
}

/// Gives our library's name if its ABI is the first that this process has asked for, and else null.
/// A program that tries several names, as Rmpi does, must not get a second ABI beside its own.
const char* unless_second(const char* name, mpixx::launch::abi family) {
  static constinit std::optional<mpixx::launch::abi> first;
  if (!first) first = family;
  return *first == family ? name : nullptr;
}

/// Names our library for a file such as libmpi.so.12 or libmpi.so.12.2.2, or gives null.
const char* replacement(const char* file) {
  for (const auto& library : mpixx::launch::replaced_libraries) {
    const char* const rest = after(file, library.name);
    if (rest != nullptr && (*rest == '\0' || *rest == '.'))
      return unless_second(library.name, library.family);
  }
  if (!is_equal(file, "libmpi_abi.so.1")) return nullptr;
  return unless_second("libmpi_abi.so.1", mpixx::launch::abi::standard);
}

/// Says whether a path leads to a C++ library that is too old for mpixx.
bool is_old_cxx_library(const char* path) {
  constexpr int oldest_usable = MPIXX_OLDEST_CXX_LIBRARY;
  if (!is_equal(last_part(path), "libstdc++.so.6")) return false;
  const char* digit = after(real_name(path), "libstdc++.so.6.0.");
  if (digit == nullptr) return false;
  int release = 0;
  while (*digit >= '0' && *digit <= '9' && release < oldest_usable) {
    release = (10 * release) + (*digit++ - '0');
  }
  return release < oldest_usable;
}

/// glibc passes the arguments of `main` to every constructor.
[[gnu::constructor]] void find_own_folder(int /*count*/, char** /*words*/, char** environment) {
  for (; *environment != nullptr; ++environment) {
    for (const char* rest = after(*environment, "LD_AUDIT="); rest != nullptr;) {
      rest = write_at(own_folder.data(), own_folder, rest, ':');
      char* const file = last_part(own_folder.data());
      if (is_equal(file, mpixx::launch::audit_library)) {
        *file = '\0';
        return;
      }
      rest = after(rest, ":");
    }
  }
  own_folder[0] = '\0';
}

}  // namespace

extern "C" {

unsigned la_version(unsigned version) { return version; }

/// The loader asks for a name, and then for each path that it tries.
char* la_objsearch(const char* name, uintptr_t* /*cookie*/, unsigned stage) {
  // The loader then goes on to the system's C++ library, which serves the program too.
  if (stage == LA_SER_RUNPATH && is_old_cxx_library(name)) return nullptr;
  const char* const file = last_part(name);
  const char* ours = replacement(file);
  // An interpreter may ask for libmpi.so, which is a link to whichever MPI is installed.
  if (ours == nullptr && after(file, "libmpi") != nullptr && file != name) {
    ours = replacement(real_name(name));
  }
  if (ours == nullptr || own_folder[0] == '\0') return const_cast<char*>(name);
  write_at(replaced_path.data(), replaced_path, own_folder.data());
  write_at(last_part(replaced_path.data()), replaced_path, ours);
  return replaced_path.data();
}

}  // extern "C"

// Passes array sections with gaps to the C functions.
//
// A count and a datatype describe a section as if its elements were contiguous. They are replaced
// by a datatype that finds the same data where it really is. Where one datatype serves two buffers,
// as in a reduction, or blocks are not all laid out alike, the section is staged: the call gets a
// contiguous copy, whose described bytes are written back when the operation completes.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "capi/fortran/descriptor.hpp"

namespace mpixx::capi::fortran {

struct section {
  const descriptor& array;
  const char* name;
  bool written;
};

/// The address of memory that MPI keeps, as for a window. Refuses a section with gaps.
void* whole(section given);

/// Refuses a temporary copy as a buffer that MPI writes after the call has returned.
void refuse_temporary(section given);

/// Tells the user, once in a process, that a buffer which `call` keeps may be a temporary copy.
[[gnu::cold]] void warn_of_temporary(const char* call, const char* name) noexcept;

/// The sections of one call. Each method gives the address to pass, and may point the count and the
/// datatype at others. An invalid count or datatype is left for the C function to report.
class sections {
 public:
  sections();
  ~sections();

  /// An input that lasts until its request completes: a copy, if `given` may be a temporary.
  descriptor* lasting(descriptor* given);

  template <class Count>
  void* data(section given, Count*& count, int*& type) {
    if (retype(given, *count, type)) count = one<Count>();
    return given.array.address;
  }

  /// `blocks` is 0 where a buffer is not significant.
  template <class Count>
  void* equal_blocks(section given, Count*& count, int*& type, int blocks) {
    const int element = *type;
    const std::int64_t total = product(*count, blocks);
    if (!retype_blocks(given, *count, type, total)) return staged(given, total, element);
    count = one<Count>();
    return given.array.address;
  }

  template <class Count, class Displacement>
  void* varying_blocks(section given, Count* counts, Displacement* displacements, int*& type,
                       int blocks) {
    return listed(given, {counts, counts + blocks}, {displacements, displacements + blocks}, &type);
  }

  template <class Count, class Displacement>
  void* typed_blocks(section given, Count* counts, Displacement* displacements, int* types,
                     int blocks) {
    return listed(given, {counts, counts + blocks}, {displacements, displacements + blocks},
                  nullptr, types);
  }

  /// Partitions cannot be staged, as each moves when the program says that it is ready.
  void* partitions(section given, std::int64_t*& count, int*& type, int blocks);

  void* staged(section given, std::int64_t count, int type);

  /// Multiplies a count. A product that overflows is too large for any section.
  static std::int64_t product(std::int64_t count, int blocks) noexcept {
    return __builtin_mul_overflow(count, blocks, &count) ? INT64_MAX : count;
  }

  /// Writes staged sections back after a call that succeeded, or has `request` do so. That is null
  /// if the operation is complete.
  void finish(const int* request);

 private:
  template <class Count>
  static Count* one() noexcept {
    static constinit Count value = 1;
    return &value;
  }

  /// `retype` and `retype_blocks` give false if they change nothing.
  bool retype(section given, std::int64_t count, int*& type);
  bool retype_blocks(section given, std::int64_t count, int*& type, std::int64_t total);

  using numbers = std::vector<std::int64_t>;
  /// Passes blocks of one `type`, whose displacements count its extents, or of several `types`,
  /// whose displacements count bytes.
  void* listed(section given, const numbers& counts, const numbers& displacements, int** type,
               const int* types = nullptr);

  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace mpixx::capi::fortran

// Passes array sections with gaps to the C functions.
//
// A count and a datatype describe a section as if its elements were contiguous. They are replaced
// by a datatype that finds the same data where it really is. Where one datatype serves two buffers,
// as in a reduction, or blocks are not all laid out alike, the section is staged: the call gets a
// contiguous copy, which is written back when the operation completes.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "capi/fortran/descriptor.hpp"

namespace mpixx::capi::fortran {

struct section {
  const descriptor& array;
  const char* name;
};

/// The address of memory that MPI keeps, as for a window. Refuses a section with gaps.
void* whole(section given);

/// The sections of one call. Each method gives the address to pass, and may point the count and the
/// datatype at others. An invalid count or datatype is left for the C function to report.
class sections {
 public:
  sections();
  ~sections();

  template <class Count>
  void* data(section given, Count*& count, int*& type) {
    if (retype(given, *count, type)) count = one<Count>();
    return given.array.address;
  }

  template <class Count>
  void* equal_blocks(section given, bool written, Count*& count, int*& type) {
    if (!retype_blocks(given, *count, type)) return staged(given, written);
    count = one<Count>();
    return given.array.address;
  }

  void* varying_blocks(section given, bool written, int*& type) {
    return retype_blocks(given, 1, type) ? given.array.address : staged(given, written);
  }

  /// These cannot be staged, as each moves when the program says that it is ready.
  void* partitions(section given, std::int64_t*& count, int*& type);

  void* staged(section given, bool written);
  /// Also refuses data that the section cannot hold.
  void* staged(section given, bool written, std::int64_t count, int type);

  /// After a call that succeeded. `request` is null if the operation is complete.
  void finish(const int* request);

 private:
  template <class Count>
  static Count* one() noexcept {
    static constinit Count value = 1;
    return &value;
  }

  /// These give false if they change nothing.
  bool retype(section given, std::int64_t count, int*& type);
  bool retype_blocks(section given, std::int64_t count, int*& type);

  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace mpixx::capi::fortran

// Every setting, declared once with its default and its meaning.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <initializer_list>
#include <string_view>

namespace mpixx::detail {

struct setting_declaration {
  const char* variable;
  std::string_view default_value;
  std::string_view meaning;
};

inline constexpr auto all_settings = std::to_array<setting_declaration>({
    {"MPIXX_TRANSPORT", "auto",
     "auto: shared memory on a machine and libfabric between machines; ofi: libfabric always"},
    {"MPIXX_SPIN_MICROSECONDS", "1000", "how long a waiting rank polls before it sleeps"},
    {"MPIXX_EAGER_LIMIT", "64K", "the largest message that is sent before its receive is posted"},
    {"MPIXX_UNEXPECTED_LIMIT", "64M", "the most payload held for receives not yet posted"},
    {"MPIXX_SINGLE_COPY", "auto",
     "whether large local messages use process_vm_readv: auto, always or never"},
    {"MPIXX_DISTANT_NANOSECONDS", "100",
     "if a cache line takes this long to come from a local peer, data for it bypasses the caches"},
    {"MPIXX_SPLIT_REDUCTION", "16K", "from this size on, ranks share the work of a reduction"},
    {"MPIXX_SPLIT_BROADCAST", "256K",
     "from this size on, a broadcast is scattered and allgathered"},
    {"MPIXX_DIRECT_BLOCK", "8K",
     "from this size on, each rank's block of a collective travels as a message of its own"},
    {"MPIXX_DIRECT_ALLTOALL", "256", "the same for the blocks of an all-to-all"},
    {"MPIXX_FEW_RANKS", "8", "up to this many ranks, blocks of any size travel on their own"},
    {"MPIXX_FEW_CROWDED_RANKS", "64",
     "up to this many ranks of a machine with too few cores, collectives use a star and no tree"},
    {"MPIXX_DIRECT_FILE_RUN", "32K",
     "from this mean size of runs on, each rank moves its own data in a collective file access"},
    {"MPIXX_SCRATCH_KEPT", "64M", "the most temporary memory that collectives keep for reuse"},
    {"MPIXX_GPU_SCRATCH_KEPT", "256M",
     "the most temporary device and pinned memory that is kept for reuse in a CUDA context"},
    {"MPIXX_GPU_MAPPINGS_KEPT", "32",
     "how many device allocations of other ranks stay mapped in a CUDA context after a transfer"},
});

/// The value of a declared setting. A name that is not declared does not compile.
class setting {
 public:
  consteval explicit setting(std::string_view variable)
      : declared_{*std::ranges::find(all_settings, variable, &setting_declaration::variable)} {}

  [[nodiscard]] std::string_view text() const;
  /// A whole number, with an optional K, M or G for a power of 1024.
  [[nodiscard]] std::size_t number() const;
  /// The text, which must be one of `choices`.
  [[nodiscard]] std::string_view one_of(std::initializer_list<std::string_view> choices) const;

 private:
  setting_declaration declared_;
};

}  // namespace mpixx::detail

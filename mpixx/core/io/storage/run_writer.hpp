// Writes the separate runs of one access.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "mpixx/core/io/storage/system_file.hpp"

namespace mpixx::detail {

/// A write that bypasses a client's cache waits for the server's disk, so such runs are submitted
/// in batches. Any other run is written at once.
class run_writer {
 public:
  explicit run_writer(system_file& file) noexcept : file_{file}, collects_{file.bypasses_cache()} {}

  /// The bytes must stay valid until `finish`.
  void add(std::int64_t offset, std::span<const std::byte> bytes) {
    collects_ ? collect({offset, bytes}) : file_.write(offset, bytes);
  }
  void finish() {
    if (!runs_.empty()) write_collected();
  }

 private:
  struct run {
    std::int64_t offset;
    std::span<const std::byte> bytes;
  };

  void collect(run next);
  void write_collected();
  /// Empties the runs that it has written whole.
  void try_all_at_once();

  system_file& file_;
  bool collects_;
  std::vector<run> runs_;
};

}  // namespace mpixx::detail

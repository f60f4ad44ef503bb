// One rank's data on its way between a buffer and a range of a view's stream.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "mpixx/core/collective/scratch.hpp"
#include "mpixx/core/io/file_state.hpp"

namespace mpixx::detail {

/// Temporary host memory, which keeps its size but not its contents.
class staging {
 public:
  std::span<std::byte> room(std::size_t size) {
    if (size > size_) {
      memory_.clear();
      bytes_ = memory_.bytes(size).base;
      size_ = size;
    }
    return {bytes_, size};
  }

 private:
  collective::scratch_memory memory_;
  std::byte* bytes_ = nullptr;
  std::size_t size_ = 0;
};

/// Where an access starts.
struct file_place {
  positioning from;
  std::int64_t offset = 0;  ///< In etypes, for `positioning::offset`.
};

class transfer {
 public:
  /// Checks the access, and moves the pointer that it uses. Keeps the buffer's type alive.
  transfer(file_state& file, direction way, file_place where, const buffer& data);

  [[nodiscard]] bool converts() const noexcept;
  /// Converts the data of a write to the file's representation. It is the first step.
  void prepare();
  /// Moves all the data without the help of other ranks.
  void move_independently();
  /// Converts the data of a read from the file's representation. It is the last step.
  status finish();
  /// Takes those three steps.
  status perform_independently();

  /// Host memory for a part of `positions`: the buffer's own if possible. For a write it holds the
  /// data; after a read, `deliver` must follow. It is valid until the next call.
  std::span<std::byte> host_bytes(byte_range part);
  void deliver(byte_range part, std::span<const std::byte> bytes) const;

  file_state& file;
  const direction way;
  /// The range of the view to move. A read that meets the end of the file shortens it.
  byte_range positions;

 private:
  void move_parts(byte_range span);
  void write_part(byte_range part, std::span<const std::byte> bytes) const;
  [[nodiscard]] std::size_t read_runs(byte_range part, std::span<std::byte> bytes) const;
  [[nodiscard]] std::size_t read_with_gaps(byte_range part, std::span<std::byte> bytes);

  buffer data_;
  std::shared_ptr<const type_state> type_;
  buffer stream_;  ///< `data_`, or the memory of `converted_`.
  staging converted_;
  staging packed_;
  staging sieve_;
};

}  // namespace mpixx::detail

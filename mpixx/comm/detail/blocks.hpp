// The side of a collective that has one buffer for each rank or neighbour.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "mpixx/detail/standard_library.hpp"
#include "mpixx/type/detail/buffer.hpp"

namespace mpixx::detail {

/// One buffer for each rank. Like a `buffer`, it keeps neither memory nor types alive. It does not
/// refer to the arrays that it was made from, and each block has passed `checked_buffer`.
class blocks {
 public:
  /// Empty blocks, for an argument that is not significant on this rank.
  blocks() = default;

  /// Blocks like `first`, one after another, as in MPI_Gather.
  explicit blocks(const buffer& first) noexcept
      : first_{first},
        stride_{first.type->dense ? static_cast<std::int64_t>(first.size)
                                  : first.count() * first.type->extent} {}

  /// Any buffers, as in MPI_Alltoallw.
  explicit blocks(unchecked::vector<buffer> listed) noexcept
      : listed_{std::move(listed)}, equal_{false} {}

  /// Blocks as in MPI_Gatherv, whose displacements count extents of `type`. Both spans have the
  /// same length.
  template <std::integral Count, std::integral Displacement>
  blocks(const void* address, std::span<const Count> counts,
         std::span<const Displacement> displacements, const type_state& type)
      : equal_{false} {
    listed_.reserve(counts.size());
    for (std::size_t each = 0; each < counts.size(); ++each) {
      listed_.push_back(block_at(address, displacements[each] * type.extent, counts[each], type));
    }
  }

  /// A checked block that starts `offset` bytes from `address`.
  static buffer block_at(const void* address, std::int64_t offset, std::int64_t count,
                         const type_state& type) {
    return checked_buffer(displaced(address, offset), count, type);
  }

  [[nodiscard]] buffer operator[](int index) const noexcept {
    return equal_ ? run(index, 1) : listed_[index];
  }

  /// Whether the blocks are alike and consecutive.
  [[nodiscard]] bool equal() const noexcept { return equal_; }
  /// Gives `length` equal blocks as one buffer.
  [[nodiscard]] buffer run(int index, int length) const noexcept {
    buffer result = first_;
    result.base = displaced(first_.base, index * stride_);
    result.size *= static_cast<std::size_t>(length);
    result.contiguous = first_.contiguous && (length <= 1 || first_.type->dense);
    return result;
  }
  /// Gives all the blocks, if they are not equal.
  [[nodiscard]] std::span<const buffer> listed() const noexcept {
    return {listed_.data(), listed_.size()};
  }

 private:
  buffer first_;
  std::int64_t stride_ = 0;
  unchecked::vector<buffer> listed_;
  bool equal_ = true;
};

}  // namespace mpixx::detail

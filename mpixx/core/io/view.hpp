// A file view: the map from the stream of bytes that a process sees to their places in the file.
//
// A position counts bytes of that stream, in the file's representation. An offset counts bytes
// from the start of the file.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mpixx/core/io/representation.hpp"
#include "mpixx/type/detail/copy.hpp"

namespace mpixx::detail {

/// The positions or offsets [first, end).
struct byte_range {
  [[nodiscard]] std::int64_t size() const noexcept { return end - first; }
  [[nodiscard]] bool empty() const noexcept { return end <= first; }

  std::int64_t first = 0;
  std::int64_t end = 0;
};

class file_view {
 public:
  /// The default view, which shows the whole file as bytes.
  file_view() : file_view{0, {}, {}, find_representation("native"), true} {}
  /// Throws for types whose displacements decrease, or overlap in a file that is `writable`.
  file_view(std::int64_t displacement, datatype etype, datatype filetype,
            const representation& form, bool writable);

  [[nodiscard]] std::int64_t displacement() const noexcept { return displacement_; }
  [[nodiscard]] const datatype& etype() const noexcept { return etype_; }
  [[nodiscard]] const datatype& filetype() const noexcept { return filetype_; }
  [[nodiscard]] const representation& form() const noexcept { return *form_; }
  /// The bytes of the stream in an etype, which are never 0.
  [[nodiscard]] std::int64_t unit() const noexcept { return unit_; }
  /// Whether the filetype has no data.
  [[nodiscard]] bool is_empty() const noexcept { return tile_.size() == 0; }

  /// The `bytes` positions from etype `index` on. Throws if they lie beyond the largest file.
  [[nodiscard]] byte_range positions(std::int64_t index, std::int64_t bytes) const;
  [[nodiscard]] std::int64_t offset_of(std::int64_t position) const;
  /// The first etype that has no data in a file of this size.
  [[nodiscard]] std::int64_t etypes_in(std::int64_t file_size) const;

  // The remaining functions take ranges that `positions` returned, or parts of them.

  /// Whether each byte lies after the one before it.
  [[nodiscard]] bool ascends(byte_range positions) const noexcept;
  /// The offsets between which all the data lies.
  [[nodiscard]] byte_range span_of(byte_range positions) const;
  /// The part of an ascending range of positions that lies before `offset` in the file.
  [[nodiscard]] byte_range before(byte_range positions, std::int64_t offset) const;
  /// Estimates how many separate runs of the file the positions make.
  [[nodiscard]] std::int64_t runs_in(byte_range positions) const noexcept;
  /// Visits the file offsets of the positions' runs, in the order of the stream.
  void visit(byte_range positions, const run_visitor& visitor) const;
  /// The stream as a buffer, given a copy in memory of the file from `offset` on.
  [[nodiscard]] buffer over(const std::byte* copy, std::int64_t offset) const noexcept;

 private:
  std::int64_t displacement_;
  datatype etype_;
  datatype filetype_;
  const representation* form_;
  datatype tile_;  ///< The filetype as it is in the file.
  std::int64_t unit_;
  std::int64_t runs_in_tile_ = 0;
  bool tile_overlaps_itself_ = false;
};

}  // namespace mpixx::detail

// Random datatypes, each beside a naive model of it: the standard's type map, entry by entry.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "mpixx/type/datatype.hpp"
#include "mpixx/type/detail/buffer.hpp"

namespace mpixx::test {

using bytes = std::vector<std::byte>;

struct map_entry {
  predefined basic;
  std::int64_t displacement;
};

struct modelled_type {
  datatype type;
  std::string description;
  std::vector<map_entry> entries = {};
  std::vector<std::int64_t> lower_markers = {};
  std::vector<std::int64_t> upper_markers = {};

  [[nodiscard]] std::int64_t lower_bound() const;
  [[nodiscard]] std::int64_t extent() const;

  /// For each byte of the stream of `count` elements, its offset from the buffer's base.
  [[nodiscard]] std::vector<std::int64_t> byte_offsets(std::int64_t count) const;

  /// Whether some byte appears twice, which makes the buffer unfit to receive into.
  [[nodiscard]] bool overlaps(std::int64_t count) const;
};

class type_generator {
 public:
  /// The types are made of `leaves`, or of a mix of basic and pair types if there are none.
  explicit type_generator(std::uint32_t seed, std::vector<predefined> leaves = {});

  /// A committed type of at most a few thousand entries. It may be empty, and may overlap itself.
  modelled_type next();

  /// A number in [low, high].
  std::int64_t between(std::int64_t low, std::int64_t high);
  bytes random_bytes(std::size_t size);

 private:
  modelled_type tree(int depth);
  modelled_type chain();
  modelled_type strided(const modelled_type& old);
  modelled_type indexed(const modelled_type& old);
  modelled_type structure(int depth);
  modelled_type resized(const modelled_type& old);
  modelled_type subarray(const modelled_type& old);
  modelled_type darray(const modelled_type& old);

  std::mt19937 random_;
  std::vector<predefined> leaves_;
};

/// Random memory that holds `count` elements of a type, with a margin on both sides.
struct modelled_buffer {
  modelled_buffer(const modelled_type& model, std::int64_t elements, type_generator& random);

  [[nodiscard]] std::byte* base() { return detail::displaced(memory.data(), origin); }
  [[nodiscard]] detail::buffer view() { return {base(), count, type.state()}; }

  /// What packing gives, and what `memory` holds after unpacking the start of a stream.
  [[nodiscard]] bytes stream() const;
  [[nodiscard]] bytes memory_after(const bytes& stream) const;

  datatype type;
  std::int64_t count;
  std::vector<std::int64_t> offsets;
  std::int64_t origin = 0;
  bytes memory;
};

}  // namespace mpixx::test

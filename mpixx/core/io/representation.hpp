// Data representations: how large each basic type is in a file, and how values get there and back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "mpixx/type/datatype.hpp"
#include "mpixx/type/detail/buffer.hpp"

namespace mpixx::detail {

/// The first basic elements of a buffer: their number, and their size in memory and in the file.
struct stream_prefix {
  std::int64_t elements = 0;
  std::int64_t memory_bytes = 0;
  std::int64_t file_bytes = 0;
};

struct representation {
  /// Converts the start of `data` from or to `in_file`, where elements follow without padding.
  using conversion =
      std::function<void(const buffer& data, const stream_prefix& part, std::byte* in_file)>;

  [[nodiscard]] bool is_native() const noexcept { return !size_of; }

  /// A type of bytes that lies in a file as `type` does. It is committed if `type` is.
  [[nodiscard]] datatype in_file(const datatype& type) const;
  /// The whole basic elements of `data` that take at most `file_bytes` bytes in a file.
  [[nodiscard]] stream_prefix prefix_within(const buffer& data, std::int64_t file_bytes) const;

  std::string name;
  std::function<std::int64_t(predefined basic)> size_of{};
  /// If a conversion is empty, bytes move unchanged in that direction.
  conversion read{};
  conversion write{};
  bool calls_program = false;  ///< The program has registered the three functions.
};

/// Any thread may call these functions. A representation lasts as long as the process.
const representation& find_representation(std::string_view name);
void register_representation(representation added);

}  // namespace mpixx::detail

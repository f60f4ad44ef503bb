// What one thread of a GPU kernel does. It also compiles for the host, where tests run it.
//
// `Memory` turns an address and a length into a pointer. On a GPU that is a cast.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "mpixx/core/datatype/combine.hpp"
#include "mpixx/type/detail/layout.hpp"

#ifdef __CUDACC__
#define MPIXX_ON_DEVICE __device__
#else
#define MPIXX_ON_DEVICE
#endif

namespace mpixx::detail {

/// A buffer's stream from `offset` on.
struct device_stream {
  std::uint64_t base = 0;
  std::int64_t offset = 0;
  std::int64_t size = 0;  ///< An element's size, or 0 if the stream is one run at `base`.
  std::int64_t extent = 0;
  layout_node root{};
  std::uint64_t nodes = 0;  ///< The address of the layout, if the root has children.
};

/// An item is `width` bytes: a power of two up to 16 that divides every address and run.
struct move_work {
  device_stream from;
  device_stream to;
  std::int64_t items;
  std::int64_t width;
};

/// The numbers that a GPU reduces. It has no long double, and no 16-byte numbers.
enum class device_number : std::uint8_t {
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float32,
  float64,
};

/// What follows the number in an element.
enum class device_second : std::uint8_t { nothing, imaginary_part, int_index, real_index };

/// Sets `to = from op to`. An item is an element.
struct reduce_work {
  device_stream from;
  device_stream to;
  std::int64_t items;
  predefined_reduction operation;
  device_number number;
  device_second second;
};

/// Where a byte of the stream lies.
template <class Memory>
MPIXX_ON_DEVICE std::uint64_t address_in(const device_stream& stream, std::int64_t position,
                                         Memory& memory) {
  auto rest = static_cast<std::uint64_t>(stream.offset + position);
  if (stream.size == 0) return stream.base + rest;
  std::uint64_t address = stream.base + rest / stream.size * stream.extent;
  rest %= stream.size;
  for (layout_node node = stream.root;;) {
    address += node.displacement + rest / node.size * node.stride;
    rest %= node.size;
    if (node.is_leaf()) return address + rest;
    const auto* child = static_cast<const layout_node*>(
        memory(stream.nodes + node.first_child * sizeof(layout_node),
               node.children * sizeof(layout_node)));
    for (std::uint32_t among = node.children; among > 1; among -= among / 2) {
      if (static_cast<std::uint64_t>(child[among / 2].start) <= rest) child += among / 2;
    }
    node = *child;
    rest -= node.start;
  }
}

struct alignas(16) two_words {
  std::uint64_t low, high;
};

template <class Memory>
MPIXX_ON_DEVICE void run_item(const move_work& work, std::int64_t item, Memory& memory) {
  const void* from = memory(address_in(work.from, item * work.width, memory), work.width);
  void* to = memory(address_in(work.to, item * work.width, memory), work.width);
  const auto move = [&](auto unit) {
    *static_cast<decltype(unit)*>(to) = *static_cast<const decltype(unit)*>(from);
  };
  if (work.width == 16) return move(two_words{});
  if (work.width == 8) return move(std::uint64_t{});
  if (work.width == 4) return move(std::uint32_t{});
  if (work.width == 2) return move(std::uint16_t{});
  move(std::uint8_t{});
}

/// Reads and writes a number of a stream at any alignment, since a GPU faults on unaligned access.
template <class T>
class device_cell {
 public:
  template <class Memory>
  MPIXX_ON_DEVICE device_cell(const device_stream& stream, std::int64_t position, Memory& memory)
      : bytes_{
            static_cast<unsigned char*>(memory(address_in(stream, position, memory), sizeof(T)))} {}

  [[nodiscard]] MPIXX_ON_DEVICE T get() const {
    if (is_aligned()) return *reinterpret_cast<const T*>(bytes_);
    T value{};
    memcpy(&value, bytes_, sizeof value);
    return value;
  }
  MPIXX_ON_DEVICE void set(T value) const {
    if (is_aligned()) {
      *reinterpret_cast<T*>(bytes_) = value;
    } else {
      memcpy(bytes_, &value, sizeof value);
    }
  }

 private:
  [[nodiscard]] MPIXX_ON_DEVICE bool is_aligned() const {
    return reinterpret_cast<std::uintptr_t>(bytes_) % sizeof(T) == 0;
  }

  unsigned char* bytes_;
};

/// `Wrapping` is the type in which to add and multiply.
template <class T, class Wrapping = T>
MPIXX_ON_DEVICE T combined(predefined_reduction operation, T left, T right) {
  using op = predefined_reduction;
  if constexpr (std::is_integral_v<T>) {
    if (operation == op::band) return combine<op::band>(left, right);
    if (operation == op::bor) return combine<op::bor>(left, right);
    if (operation == op::bxor) return combine<op::bxor>(left, right);
    if (operation == op::land) return combine<op::land>(left, right);
    if (operation == op::lor) return combine<op::lor>(left, right);
    if (operation == op::lxor) return combine<op::lxor>(left, right);
  }
  if (operation == op::min) return combine<op::min>(left, right);
  if (operation == op::max) return combine<op::max>(left, right);
  if (operation == op::prod) return combine<op::prod, Wrapping>(left, right);
  return combine<op::sum, Wrapping>(left, right);
}

/// An element of two numbers, which need not be adjacent in memory.
template <class First, class Second>
struct device_pair {
  template <class Memory>
  MPIXX_ON_DEVICE device_pair(const device_stream& stream, std::int64_t item, Memory& memory)
      : first{stream, item * width, memory},
        second{stream, item * width + std::int64_t{sizeof(First)}, memory} {}

  static constexpr std::int64_t width = sizeof(First) + sizeof(Second);
  device_cell<First> first;
  device_cell<Second> second;
};

template <class T, class Memory>
MPIXX_ON_DEVICE void reduce_complex(const reduce_work& work, std::int64_t item, Memory& memory) {
  const device_pair<T, T> left{work.from, item, memory};
  const device_pair<T, T> right{work.to, item, memory};
  const T a = left.first.get();
  const T b = left.second.get();
  const T c = right.first.get();
  const T d = right.second.get();
  const bool adds = work.operation == predefined_reduction::sum;
  right.first.set(adds ? a + c : a * c - b * d);
  right.second.set(adds ? b + d : a * d + b * c);
}

template <class Value, class Index, class Memory>
MPIXX_ON_DEVICE void reduce_located(const reduce_work& work, std::int64_t item, Memory& memory) {
  const device_pair<Value, Index> left{work.from, item, memory};
  const device_pair<Value, Index> right{work.to, item, memory};
  if (left_is_located(work.operation, left.first.get(), left.second.get(), right.first.get(),
                      right.second.get())) {
    right.first.set(left.first.get());
    right.second.set(left.second.get());
  }
}

template <class T, class Wrapping = T, class Memory>
MPIXX_ON_DEVICE void reduce_element(const reduce_work& work, std::int64_t item, Memory& memory) {
  using second = device_second;
  if constexpr (std::is_floating_point_v<T>) {
    if (work.second == second::imaginary_part) return reduce_complex<T>(work, item, memory);
    if (work.second == second::real_index) return reduce_located<T, T>(work, item, memory);
  }
  if constexpr (std::is_signed_v<T> && sizeof(T) > 1) {
    if (work.second == second::int_index) return reduce_located<T, int>(work, item, memory);
  }
  const device_cell<T> left{work.from, item * std::int64_t{sizeof(T)}, memory};
  const device_cell<T> right{work.to, item * std::int64_t{sizeof(T)}, memory};
  right.set(combined<T, Wrapping>(work.operation, left.get(), right.get()));
}

template <class Memory>
MPIXX_ON_DEVICE void run_item(const reduce_work& work, std::int64_t item, Memory& memory) {
  using std::int8_t, std::int16_t, std::int32_t, std::int64_t;
  using std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t;
  switch (work.number) {
    case device_number::int8:
      return reduce_element<int8_t, uint8_t>(work, item, memory);
    case device_number::int16:
      return reduce_element<int16_t, uint16_t>(work, item, memory);
    case device_number::int32:
      return reduce_element<int32_t, uint32_t>(work, item, memory);
    case device_number::int64:
      return reduce_element<int64_t, uint64_t>(work, item, memory);
    case device_number::uint8:
      return reduce_element<uint8_t>(work, item, memory);
    case device_number::uint16:
      return reduce_element<uint16_t>(work, item, memory);
    case device_number::uint32:
      return reduce_element<uint32_t>(work, item, memory);
    case device_number::uint64:
      return reduce_element<uint64_t>(work, item, memory);
    case device_number::float32:
      return reduce_element<float>(work, item, memory);
    case device_number::float64:
      return reduce_element<double>(work, item, memory);
  }
}

}  // namespace mpixx::detail

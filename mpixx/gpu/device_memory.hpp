// The native API's types for GPU memory. They need none of CUDA's headers.
//
// Any range or typed_span may lie in device memory; these two only own and name it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "mpixx/comm/request.hpp"
#include "mpixx/detail/standard_library.hpp"
#include "mpixx/gpu/detail/program_memory.hpp"
#include "mpixx/type/detail/copy.hpp"

namespace mpixx {

/// A CUDA stream. This is the type of both `cudaStream_t` and `CUstream`.
using cuda_stream = CUstream_st*;

/// Elements in device memory. As a range it is for MPI calls and for views that only compute
/// addresses, such as `stride`: the host cannot read its elements.
template <class T>
class device_span : public std::ranges::view_base {
 public:
  using value_type = std::remove_const_t<T>;
  static_assert(std::is_trivially_copyable_v<T>, "mpixx: device memory holds only plain data");

  device_span() = default;
  device_span(T* data, std::size_t size) noexcept : data_{data}, size_{size} {}
  // NOLINTNEXTLINE(google-explicit-constructor): as with std::span.
  operator device_span<const T>() const noexcept { return {data_, size_}; }

  /// A `device_span` is a contiguous range of device addresses.
  [[nodiscard]] T* data() const noexcept { return data_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] T* begin() const noexcept { return data_; }
  [[nodiscard]] T* end() const noexcept { return data_ + size_; }

  /// Gives `count` elements from the index `first`. It refuses a part that reaches outside.
  [[nodiscard]] device_span subspan(std::size_t first, std::size_t count) const {
    if (first > size_ || count > size_ - first) detail::refuse_device_range(first, count, size_);
    return {data_ + first, count};
  }

  /// Orders a call after a stream's work, as in `send(edge.after(stream), to{1})`. This waits for
  /// that work alone, and moves other communication on meanwhile.
  [[nodiscard]] device_span after(cuda_stream stream) const {
    while (!detail::is_idle(stream)) progress();
    return *this;
  }

  /// Copies host values to the first elements. They are in place when this returns.
  void upload(std::span<const value_type> values) const
    requires(!std::is_const_v<T>)
  {
    detail::unpack(std::as_bytes(values), subspan(0, values.size()).bytes(), 0);
  }

  /// Copies all elements to the host.
  [[nodiscard]] std::vector<value_type> download() const {
    std::vector<value_type> values(size_);
    detail::pack(bytes(), 0, std::as_writable_bytes(std::span{values}));
    return values;
  }

 private:
  [[nodiscard]] detail::buffer bytes() const noexcept {
    return {data_, static_cast<std::int64_t>(size_ * sizeof(T)), detail::byte_type()};
  }

  T* data_ = nullptr;
  std::size_t size_ = 0;
};

/// Owns device memory, which starts uninitialised. Making one starts CUDA if the program has not.
template <class T>
class device_buffer {
 public:
  device_buffer() = default;
  /// Allocates `size` elements. With no `device`, it uses the thread's current context, or else
  /// device 0.
  explicit device_buffer(std::size_t size, std::optional<int> device = std::nullopt)
      : elements_{static_cast<T*>(detail::allocate_on_device(size, sizeof(T), device)), size} {}
  /// Allocates a copy of host values.
  explicit device_buffer(std::span<const T> values, std::optional<int> device = std::nullopt)
      : device_buffer{values.size(), device} {
    elements_.upload(values);
  }
  device_buffer(device_buffer&& other) noexcept : elements_{std::exchange(other.elements_, {})} {}
  device_buffer& operator=(device_buffer&& other) noexcept {
    std::swap(elements_, other.elements_);
    return *this;
  }
  ~device_buffer() { detail::free_on_device(elements_.data()); }

  /// Gives a view of the elements.
  [[nodiscard]] device_span<T> span() noexcept { return elements_; }
  [[nodiscard]] device_span<const T> span() const noexcept { return elements_; }

  /// A `device_buffer` is a contiguous range of device addresses.
  [[nodiscard]] std::size_t size() const noexcept { return elements_.size(); }
  [[nodiscard]] T* data() noexcept { return elements_.data(); }
  [[nodiscard]] const T* data() const noexcept { return elements_.data(); }
  [[nodiscard]] T* begin() noexcept { return elements_.begin(); }
  [[nodiscard]] const T* begin() const noexcept { return elements_.begin(); }
  [[nodiscard]] T* end() noexcept { return elements_.end(); }
  [[nodiscard]] const T* end() const noexcept { return elements_.end(); }

 private:
  device_span<T> elements_;
};

}  // namespace mpixx

template <class T>
inline constexpr bool std::ranges::enable_borrowed_range<mpixx::device_span<T>> = true;

// The owner of a memory mapping.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <span>
#include <utility>

namespace mpixx::detail {

class mapping {
 public:
  mapping() = default;
  explicit mapping(std::span<std::byte> mapped) noexcept : bytes_{mapped} {}
  mapping(mapping&& other) noexcept : bytes_{std::exchange(other.bytes_, {})} {}
  mapping& operator=(mapping other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~mapping() {
    if (!bytes_.empty()) ::munmap(bytes_.data(), bytes_.size());
  }

  [[nodiscard]] std::byte* data() const noexcept { return bytes_.data(); }
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size(); }

  /// Fresh shared pages are zero, which is the initial state of every struct kept in them.
  template <class T>
  [[nodiscard]] T& at(std::size_t offset) const noexcept {
    return *reinterpret_cast<T*>(bytes_.data() + offset);
  }

 private:
  std::span<std::byte> bytes_;
};

}  // namespace mpixx::detail

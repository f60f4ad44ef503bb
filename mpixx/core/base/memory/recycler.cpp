// Fills and empties the recycler's lists.
#include "mpixx/core/base/memory/recycler.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace mpixx::detail {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t kept_bytes_per_class = 0;  // Reuse would hide a use after free.
#else
constexpr std::size_t kept_bytes_per_class = std::size_t{8} << 20;
#endif

}  // namespace

[[gnu::tls_model(
    "initial-exec")]] constinit thread_local std::array<recycler::free_list, recycler::classes>
    recycler::lists{};

/// Keeps the blocks that are too large for the small classes. malloc would give their pages back to
/// the system after each backlog of messages, and the next backlog would fault them in again.
class recycler::large_lists {
 public:
  static constexpr std::size_t largest = 80 << 10;
  /// Only a pointer is thread-local, since a library that is loaded late has little room for such
  /// data.
  static inline constinit thread_local large_lists* own = nullptr;

  /// There are four sizes to each doubling.
  static std::size_t grain_of(std::size_t bytes) noexcept { return std::bit_floor(bytes - 1) / 4; }
  static std::size_t rounded(std::size_t bytes) noexcept {
    return ((bytes - 1) | (grain_of(bytes) - 1)) + 1;
  }

  void* take(std::size_t bytes) noexcept {
    block*& first = list_for(bytes);
    if (first == nullptr) {
      const std::size_t more = std::min(rounded(bytes), budget - capacity_);
      capacity_ += more;
      room_ += more;
      if (room_ < rounded(bytes)) clear();  // Other sizes have used up the budget.
      return nullptr;
    }
    room_ += rounded(bytes);
    return std::exchange(first, first->next);
  }

  bool keep(void* memory, std::size_t bytes) noexcept {
    if (room_ < rounded(bytes)) {
      if (capacity_ != 0 && capacity_ != budget) {
        capacity_ = 0;
        clear();
      }
      return false;
    }
    room_ -= rounded(bytes);
    list_for(bytes) = new (memory) block{list_for(bytes)};
    return true;
  }

  void clear() noexcept {
    for (block*& first : firsts_) {
      while (first != nullptr) ::operator delete(std::exchange(first, first->next));
    }
    room_ = capacity_;
  }

 private:
  static constexpr std::size_t budget = kept_bytes_per_class;

  block*& list_for(std::size_t bytes) noexcept {
    const std::size_t grain = grain_of(bytes);
    return firsts_[std::size_t{4} * std::countr_zero(grain) + (bytes - 1) / grain % 4];
  }

  std::array<block*, 4 * std::bit_width(largest / 4)> firsts_{};
  std::size_t room_ = 0;
  std::size_t capacity_ = 0;
};

class recycler::thread_cache {
 public:
  thread_cache() { large_lists::own = new large_lists; }
  thread_cache(const thread_cache&) = delete;
  thread_cache& operator=(const thread_cache&) = delete;
  ~thread_cache() {
    for (free_list& list : lists) {
      list.room = list.capacity = 0;
      while (list.first != nullptr) ::operator delete(std::exchange(list.first, list.first->next));
    }
    large_lists::own->clear();
    delete std::exchange(large_lists::own, nullptr);
  }

  static bool is_at_limit(std::size_t index) noexcept {
    return (lists[index].capacity + 1) * (index + 1) * step > kept_bytes_per_class;
  }
};

void* recycler::allocate_fresh(std::size_t bytes) {
  static thread_local const thread_cache cache;
  const std::size_t index = size_class(bytes);
  if (index < classes) {
    // A thread that has emptied its lists for its exit must keep nothing more.
    if (large_lists::own != nullptr && !thread_cache::is_at_limit(index)) {
      ++lists[index].capacity;
      ++lists[index].room;
    }
    return ::operator new((index + 1) * step - 8);
  }
  if (bytes > large_lists::largest) return ::operator new(bytes);
  void* const kept = large_lists::own != nullptr ? large_lists::own->take(bytes) : nullptr;
  return kept != nullptr ? kept : ::operator new(large_lists::rounded(bytes));
}

void recycler::deallocate_rare(void* memory, std::size_t bytes) noexcept {
  const std::size_t index = size_class(bytes);
  if (index < classes && !thread_cache::is_at_limit(index)) {
    free_list& full = lists[index];
    for (const std::uint32_t half = full.capacity / 2; full.capacity != half; --full.capacity) {
      ::operator delete(std::exchange(full.first, full.first->next));
    }
  }
  const bool is_large = index >= classes && bytes <= large_lists::largest;
  if (!is_large || large_lists::own == nullptr || !large_lists::own->keep(memory, bytes)) {
    ::operator delete(memory);
  }
}

}  // namespace mpixx::detail

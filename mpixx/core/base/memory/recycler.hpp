// Per-thread free lists for operations, coroutine frames and unexpected messages.
//
// One thread often frees what another has allocated. So a list may hold only as many blocks as its
// own thread has had to allocate afresh, and it shrinks when more come than that.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <new>

namespace mpixx::detail {

class recycler {
 public:
  [[nodiscard]] static void* allocate(std::size_t bytes) {
    const std::size_t index = size_class(bytes);
    if (index >= classes || lists[index].first == nullptr) [[unlikely]] {
      return allocate_fresh(bytes);
    }
    free_list& list = lists[index];
    block* taken = list.first;
    list.first = taken->next;
    ++list.room;
    return taken;
  }

  /// Any thread may give a block back, with the size that it was asked for with.
  static void deallocate(void* memory, std::size_t bytes) noexcept {
    const std::size_t index = size_class(bytes);
    if (index >= classes || lists[index].room == 0) [[unlikely]] {
      return deallocate_rare(memory, bytes);
    }
    free_list& list = lists[index];
    list.first = new (memory) block{list.first};
    --list.room;
  }

 private:
  struct block {
    block* next;
  };
  struct free_list {
    block* first;
    std::uint32_t room;
    std::uint32_t capacity;  ///< The room, and the blocks that are in the list.
  };
  class thread_cache;
  class large_lists;

  static constexpr std::size_t classes = 32;
  static constexpr std::size_t step = 32;
  /// Classes end 8 bytes short of a step, which is what malloc adds.
  static constexpr std::size_t size_class(std::size_t bytes) noexcept { return (bytes + 7) / step; }

  static void* allocate_fresh(std::size_t bytes);
  static void deallocate_rare(void* memory, std::size_t bytes) noexcept;

  [[gnu::tls_model(
      "initial-exec")]] static constinit thread_local std::array<free_list, classes> lists;
};

/// Gives a class the recycler as its allocator.
struct recycled {
  static void* operator new(std::size_t bytes) { return recycler::allocate(bytes); }
  static void operator delete(void* memory, std::size_t bytes) noexcept {
    recycler::deallocate(memory, bytes);
  }
};

}  // namespace mpixx::detail

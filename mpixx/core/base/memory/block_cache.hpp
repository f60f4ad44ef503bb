// Keeps large blocks of temporary memory for reuse, on the host or on a device.
#pragma once

#include <cstddef>
#include <mutex>
#include <utility>

namespace mpixx::detail {

/// Lists the blocks that are not in use, the most recently used first. `Block` has the members
/// `Block* next` and `size`, so that keeping one allocates nothing. Any thread may call any member.
template <class Block>
class block_cache {
 public:
  explicit block_cache(std::size_t most_bytes) noexcept : most_bytes_{most_bytes} {}

  /// Removes and gives a suitable block of one to four times `bytes`, or null if there is none.
  Block* take(std::size_t bytes, auto is_suitable) noexcept {
    const std::scoped_lock held{mutex_};
    for (Block** link = &first_; *link != nullptr; link = &(*link)->next) {
      Block& each = **link;
      if (each.size >= bytes && each.size / 4 <= bytes && is_suitable(each)) {
        return std::exchange(*link, each.next);
      }
    }
    return nullptr;
  }

  void keep(Block* spare) noexcept {
    const std::scoped_lock held{mutex_};
    spare->next = std::exchange(first_, spare);
  }

  /// Removes the blocks that exceed the limit on bytes, and passes each to `destroy`.
  void trim(auto destroy) noexcept {
    const std::scoped_lock held{mutex_};
    std::size_t room = most_bytes_;
    for (Block** link = &first_; *link != nullptr;) {
      Block& each = **link;
      if (each.size > room) {
        destroy(std::exchange(*link, each.next));
      } else {
        room -= each.size;
        link = &each.next;
      }
    }
  }

 private:
  std::mutex mutex_;
  Block* first_ = nullptr;
  std::size_t most_bytes_;
};

}  // namespace mpixx::detail

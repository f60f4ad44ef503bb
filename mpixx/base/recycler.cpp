// Fills and empties the recycler's lists.
#include "mpixx/base/recycler.hpp"

#include <utility>

namespace mpixx::detail {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr std::size_t kept_bytes_per_class = 0;  // Reuse would hide a use after free.
#else
constexpr std::size_t kept_bytes_per_class = std::size_t{2} << 20;
#endif

}  // namespace

[[gnu::tls_model(
    "initial-exec")]] constinit thread_local std::array<recycler::free_list, recycler::classes>
    recycler::lists{};

class recycler::thread_cache {
 public:
  thread_cache() noexcept {
    for (std::size_t index = 0; index < classes; ++index) {
      lists[index].room = kept_bytes_per_class / ((index + 1) * step);
    }
  }
  thread_cache(const thread_cache&) = delete;
  thread_cache& operator=(const thread_cache&) = delete;
  ~thread_cache() {
    for (free_list& list : lists) {
      list.room = 0;
      while (list.first != nullptr) ::operator delete(std::exchange(list.first, list.first->next));
    }
  }
};

void* recycler::allocate_fresh(std::size_t bytes) {
  static thread_local const thread_cache cache;
  const std::size_t index = size_class(bytes);
  return ::operator new(index < classes ? (index + 1) * step - 8 : bytes);
}

}  // namespace mpixx::detail

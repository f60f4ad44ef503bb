// Takes back what a process of this machine held when it died.
#include <algorithm>

#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail {

void shared_memory::note_death(process_id other) noexcept {
  control_block* block = nullptr;
  local_link* path = nullptr;
  if (reaches(other)) {
    block = &control_block_of(other.rank);
    path = links_[index_of(other.rank)].get();
  } else if (const auto found = foreign_processes_.find(other); found != foreign_processes_.end()) {
    may_have_lost_cells_ = true;
    if (found->second.memory) block = found->second.block;
    path = found->second.path.get();
  }
  if (block == nullptr) return;
  block->has_died = true;
  block->left = true;
  may_have_lost_cells_ = true;
  if (path == nullptr) return;
  stop_polling(*path);
  path->let_go();
}

/// A cell does not say who has claimed it. But if it was claimed before every living writer was
/// seen to hold none, and is not published after that, its writer has died.
void shared_memory::free_lost_cells() noexcept {
  const inbox::cell_set claimed = inbox_.claimed_cells();
  const auto may_hold_one = [&](const control_block& writer) {
    // Pairs with the release in `local_link::publish`.
    return !writer.has_died && writer.lanes[setup_.lane].writes_to.load(
                                   std::memory_order_acquire) == setup_.self.rank + 1;
  };
  const std::span neighbors{&control_block_of(ranks_.front()), ranks_.size()};
  if (std::ranges::any_of(neighbors, may_hold_one)) return;
  for (const auto& [name, each] : foreign_processes_) {
    if (each.memory && may_hold_one(*each.block)) return;
  }
  may_have_lost_cells_ = false;
  wake_writers(inbox_.free_unpublished(claimed));
}

}  // namespace mpixx::detail

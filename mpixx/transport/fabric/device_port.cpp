// Opens the endpoint for device memory, and keeps whole allocations registered.
#include "mpixx/transport/fabric/device_port.hpp"

#include <algorithm>
#include <utility>

#include "mpixx/base/error.hpp"
#include "mpixx/base/settings.hpp"
#include "mpixx/gpu/stream_hold.hpp"

namespace mpixx::detail {

device_port::device_port(const endpoint& model)
    : model_{model},
      may_open_{setting{"MPIXX_GPU_DIRECT"}.one_of({"auto", "never"}) == "auto"},
      most_known_{setting{"MPIXX_GPU_MAPPINGS_KEPT"}.number()} {}

device_port::~device_port() {
  if (port_) port_->close();
}

registration device_port::cover(std::span<const std::byte> memory) {
  // A provider may copy on the default stream, which may be waiting for a message.
  if ((!port_ && !may_open_) || stream_hold::any()) return {};
  // Managed memory migrates, and a pool reuses its memory without giving it a new id.
  const auto whole = allocation_at(memory.data());
  if (!whole || !whole->exportable || !whole->holds(&memory.back())) return {};

  const auto found = std::ranges::find(known_, whole->id,
                                       [](const known_allocation& each) { return each.whole.id; });
  if (found != known_.end()) {
    known_.splice(known_.begin(), known_, found);
  } else {
    // An allocation that overlaps the new one has been freed.
    known_.remove_if([&](const known_allocation& each) {
      return each.whole.start < whole->start + whole->size &&
             whole->start < each.whole.start + each.whole.size;
    });
    known_allocation& added = known_.emplace_front(known_allocation{*whole, {}});
    try {
      share_with_network(*whole, [&](int device) {
        if (std::exchange(may_open_, false)) port_ = model_.twin_for_devices();
        const auto* const start = reinterpret_cast<const std::byte*>(whole->start);
        if (port_) added.region = port_->register_memory({start, whole->size}, device);
      });
    } catch (const error&) {  // NOLINT(bugprone-empty-catch): it will be staged.
    }
  }
  registration region = known_.front().region;
  if (known_.size() > most_known_) known_.pop_back();
  return region;
}

}  // namespace mpixx::detail

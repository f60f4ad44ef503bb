// Opens the endpoint for device memory, and registers that memory.
#include "mpixx/core/net/device_port.hpp"

#include <algorithm>
#include <utility>

#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/device/allocation.hpp"
#include "mpixx/core/device/stream_hold.hpp"
#include "mpixx/error.hpp"

namespace mpixx::detail {

device_port::device_port(const endpoint& model)
    : model_{model}, may_open_{setting{"MPIXX_GPU_DIRECT"}.one_of({"auto", "never"}) == "auto"} {}

device_port::~device_port() {
  if (port_) port_->close();
}

registration device_port::cover(std::span<const std::byte> memory) {
  // A provider may copy on the default stream, which may be waiting for a message.
  if ((!port_ && !may_open_) || stream_hold::any()) return {};
  // Managed memory migrates, and a pool reuses its memory without giving it a new id.
  const auto whole = allocation_at(memory.data());
  if (!whole || !whole->exportable || !whole->holds(&memory.back())) return {};
  if (std::ranges::find(refused_, whole->id) != refused_.end()) return {};

  registration region;
  try {
    share_with_network(*whole, [&](int device) {
      if (std::exchange(may_open_, false)) {
        if (auto twin = twin_for_devices(model_.chosen()))
          port_ = std::make_unique<endpoint>(std::move(*twin));
      }
      if (port_) region = port_->register_memory(memory, device);
    });
  } catch (const error&) {
    constexpr std::size_t most_refused = 32;
    refused_.push_back(whole->id);
    if (refused_.size() > most_refused) refused_.pop_front();
  }
  return region;
}

}  // namespace mpixx::detail

// Keeps the library from waiting for a stream that is waiting for the library.
//
// Some of the driver's calls, such as those that free memory, may wait for all work on the device.
// With the lane held, that would keep a message from ever reaching the stream that waits for it.
#pragma once

#include <functional>
#include <memory>

namespace mpixx::detail {

/// A hold exists while one of the program's streams may be waiting for a message.
class stream_hold {
 public:
  stream_hold();
  stream_hold(const stream_hold&) = delete;
  stream_hold& operator=(const stream_hold&) = delete;
  ~stream_hold();

  static bool any() noexcept;
  /// A libfabric provider that moves device memory may wait for the default stream. So each of its
  /// transfers holds a copy of this pointer, and a stream may not start to wait for a message until
  /// they have all ended.
  static std::shared_ptr<const void> mark_of_provider();
  static bool provider_is_busy() { return mark_of_provider().use_count() > 2; }
  /// Runs an action that may wait for the device. If a hold exists, the action is left for a later
  /// call that finds none.
  static void once_none(std::function<void()> action) noexcept;
};

}  // namespace mpixx::detail

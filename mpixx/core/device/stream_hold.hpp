// Keeps the library from waiting for a stream that is waiting for the library.
//
// Some of the driver's calls, such as those that free memory, may wait for all work on the device.
// With the lane held, that would keep a message from ever reaching the stream that waits for it.
#pragma once

#include <functional>
#include <memory>

namespace mpixx::detail {

/// Lasts while one of the program's streams may be waiting for a message.
class stream_hold {
 public:
  stream_hold();
  stream_hold(const stream_hold&) = delete;
  stream_hold& operator=(const stream_hold&) = delete;
  ~stream_hold();

  static bool any() noexcept;
  /// A provider that moves device memory may wait for the default stream. Its transfers keep this
  /// mark, and a hold must outwait them before its stream stops.
  static std::shared_ptr<const void> mark_of_provider();
  static bool provider_is_busy() { return mark_of_provider().use_count() > 2; }
  /// Does something that may wait for the device: now, or else in a later call that finds no hold.
  static void once_none(std::function<void()> action) noexcept;
};

}  // namespace mpixx::detail

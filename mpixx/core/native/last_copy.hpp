// What happens when the program's last copy of a communicator, window or file goes.
//
// Operations share the state too, and may end on the helper thread. So the program's copies have a
// count of their own, with this as its deleter.
#pragma once

#include <exception>
#include <memory>

#include "mpixx/core/base/object.hpp"

namespace mpixx::detail {

/// While an exception unwinds, nothing may wait for other ranks.
enum class ending : bool { orderly, unwinding };

class last_copy {
 public:
  using action = void(object& state, ending how);

  template <class State>
  static std::shared_ptr<State> share(std::shared_ptr<State> state, action* close = nullptr) {
    State* const address = state.get();
    return {address, last_copy{std::move(state), close}};
  }
  /// Finds a pointer's deleter, or gives null if `share` did not make the pointer.
  template <class State>
  static last_copy* of(const std::shared_ptr<State>& copy) noexcept {
    return std::get_deleter<last_copy>(copy);
  }

  /// Closes the state now, and not when the last copy goes.
  void end(ending how);
  /// Whether the C bindings have closed the state, or `end` has.
  [[nodiscard]] bool ended() const noexcept {
    return ended_ || (return_handle != nullptr && close_ != nullptr && state_->handle == 0);
  }
  /// An error here has no caller, and so ends the job, unless it is a `process_failure`.
  void operator()(const object* state) noexcept;

  /// Set by the C bindings once they have lent a handle.
  action* return_handle = nullptr;

 private:
  last_copy(std::shared_ptr<object> state, action* close) noexcept
      : state_{std::move(state)}, close_{close} {}

  std::shared_ptr<object> state_;
  action* close_;
  int exceptions_at_start_ = std::uncaught_exceptions();
  bool ended_ = false;
};

}  // namespace mpixx::detail

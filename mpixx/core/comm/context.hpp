// Context ids, which keep one communicator's messages from another's.
//
// Each process picks the id under which it receives, and tells the other members. An id is even;
// the odd number after it carries the communicator's collective messages. Its next three bits name
// the side lane that its owner proposes, or are 0.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

namespace mpixx::detail {

struct comm_state;

/// The owner of an id. Any thread may use this, with or without the lane, except to take an id.
class context_id {
 public:
  /// These ids are equal in every process. `unparented` is for making a communicator from a group
  /// alone.
  enum reserved : std::uint8_t {
    world = 2,
    self = 4,
    unparented = 6,
    closing = 8,
    first_free = 16
  };

  /// Takes an id that is free, and that has not been in use for as long as possible. The lane is
  /// not held.
  context_id();
  explicit context_id(reserved id) noexcept : value_{id} {}
  context_id(context_id&& other) noexcept : value_{std::exchange(other.value_, 0)} {}
  context_id& operator=(context_id&& other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~context_id();

  [[nodiscard]] std::uint32_t value() const noexcept { return value_; }
  static std::size_t side_lane_in(std::uint32_t id) noexcept {
    return id < first_free ? 0 : id % first_free / 2;
  }
  /// Whether a communicator has this id, or is being made with it.
  static bool is_taken(std::uint32_t id);

  /// Later ids propose this many side lanes in turn.
  static void propose_side_lanes(std::size_t count);
  /// Makes `communicator_of` find the communicator that has this id.
  void assign(std::weak_ptr<comm_state> owner) const;

 private:
  std::uint32_t value_ = 0;
};

/// The communicator that an operation's `context` belongs to, or null if it has been freed.
std::shared_ptr<comm_state> communicator_of(std::uint32_t context);

}  // namespace mpixx::detail

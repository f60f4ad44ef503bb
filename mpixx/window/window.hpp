// The window of the native API.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "mpixx/comm/communicator.hpp"
#include "mpixx/window/detail/lifetime.hpp"
#include "mpixx/window/epoch.hpp"

namespace mpixx {
namespace detail {

/// A window that closes, collectively, with its last reference. If an exception destroys that, the
/// window refuses further accesses and waits for nobody.
std::shared_ptr<window_state> make_owned_window(comm_state& comm, window_flavor flavor, void* base,
                                                std::size_t count, std::size_t element_size);

int rank_in(const window_state& window) noexcept;
/// Refuses further accesses, and waits only for those that are being served.
void abandon_window(window_state& window);
/// Refuses a window whose displacements do not count elements of this size.
void check_units(const window_state& window, std::size_t element_size);

/// Waits for the origins of an exposure epoch that an exception left, if there is one.
void finish_abandoned_post(window_state& window);

}  // namespace detail

/// An array of `T` on each rank, which other ranks access within epochs. Making one is collective,
/// and so is destroying its last copy; an open epoch counts as a copy.
template <class T>
class window {
  static_assert(transmittable<T>, "mpixx: a window's elements must be able to travel");
  using kind = detail::open_epoch::kind;

 public:
  /// Allocates `count` value-initialised elements here. This is the fastest kind on one machine.
  window(const communicator& ranks, std::size_t count)
      : window{ranks, window_flavor::allocate, nullptr, count} {}
  /// Exposes the program's own memory, which must outlive the window.
  window(const communicator& ranks, std::span<T> memory)
      : window{ranks, window_flavor::create, memory.data(), memory.size()} {}
  /// Shares a window that the C bindings made, and leaves it to them to free.
  explicit window(std::shared_ptr<detail::window_state> state) : state_{std::move(state)} {
    detail::check_units(*state_, sizeof(T));
  }
  /// Allocates one array, in rank order, that ranks of one machine can all load from and store to.
  [[nodiscard]] static window shared(const communicator& ranks, std::size_t count) {
    return {ranks, window_flavor::shared, nullptr, count};
  }
  /// Has no memory until some is attached.
  [[nodiscard]] static window dynamic(const communicator& ranks) {
    return {ranks, window_flavor::dynamic, nullptr, 0};
  }

  [[nodiscard]] std::span<T> local() const { return part(detail::rank_in(*state_)); }
  /// Another rank's elements, or none if they are not mapped here.
  [[nodiscard]] std::span<T> part(int rank) const {
    const detail::window_part found = detail::query_part(*state_, rank);
    return {reinterpret_cast<T*>(found.base), static_cast<std::size_t>(found.size) / sizeof(T)};
  }

  /// Gives the position of the memory's first element, for other ranks to use.
  at attach(std::span<T> memory) const {
    detail::attach(*state_, memory.data(), static_cast<std::int64_t>(memory.size_bytes()));
    return at_address(reinterpret_cast<std::intptr_t>(memory.data()));
  }
  /// The position in a dynamic window of the element at an address that MPI_Get_address gave.
  [[nodiscard]] static at at_address(std::int64_t address) noexcept {
    return at{detail::dynamic_index<sizeof(T)>::of(address)};
  }
  void detach(std::span<T> memory) const { detail::detach(*state_, memory.data()); }

  lock_epoch<T> lock(int rank, lock_type type = lock_type::exclusive) const {
    const detail::observed_call seen{"lock"};
    detail::lock(*state_, type, rank, 0);
    return {state_, kind::lock, rank};
  }
  lock_all_epoch<T> lock_all() const {
    const detail::observed_call seen{"lock_all"};
    detail::lock_all(*state_, 0);
    return {state_, kind::lock_all};
  }
  /// Opening and closing are both collective.
  access_epoch<T> fence() const {
    detail::finish_abandoned_post(*state_);
    const detail::observed_call seen{"fence"};
    detail::fence(*state_, detail::assertion::no_precede);
    return {state_, kind::fence};
  }
  /// Waits until each of `targets` has called `post`. A rank that does both posts first.
  access_epoch<T> start(const group& targets) const {
    const detail::observed_call seen{"window::start"};
    detail::start(*state_, targets, 0);
    return {state_, kind::start};
  }
  exposure_epoch post(const group& origins) const {
    detail::finish_abandoned_post(*state_);
    const detail::observed_call seen{"post"};
    detail::post(*state_, origins, 0);
    return {state_, kind::post};
  }

  template <class... Arguments>
  void put(Arguments&&... /*arguments*/) const {
    refuse_access<Arguments...>();
  }
  template <class... Arguments>
  void get(Arguments&&... /*arguments*/) const {
    refuse_access<Arguments...>();
  }
  template <class... Arguments>
  void accumulate(Arguments&&... /*arguments*/) const {
    refuse_access<Arguments...>();
  }

  [[nodiscard]] detail::window_state& state() const noexcept { return *state_; }
  [[nodiscard]] const std::shared_ptr<detail::window_state>& shared_state() const noexcept {
    return state_;
  }

 private:
  window(const communicator& ranks, window_flavor flavor, T* base, std::size_t count)
      : state_{detail::make_owned_window(ranks.state(), flavor, base, count, sizeof(T))} {
    // Allocated memory is zero already, which is all that most types need.
    if constexpr (!std::is_trivially_default_constructible_v<T>) {
      if (flavor == window_flavor::create || flavor == window_flavor::dynamic) return;
      std::uninitialized_value_construct_n(local().data(), count);
      ranks.barrier();
    }
  }

  template <class... Arguments>
  static void refuse_access() {
    static_assert(sizeof...(Arguments) > 64,
                  "mpixx: a window is accessed through an epoch, as in "
                  "`auto epoch = window.lock(rank); epoch.put(value, mpixx::at{0});`");
  }

  std::shared_ptr<detail::window_state> state_;
};

}  // namespace mpixx

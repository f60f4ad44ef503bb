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
[[nodiscard]] communicator own_communicator(const window_state& window);
}  // namespace detail

/// An array of `T` on each rank, which other ranks access within epochs. Making one is collective,
/// and so is destroying its last copy; an open epoch counts as a copy.
template <class T>
class window {
  using checked = decltype(detail::check_encodable<T, T, true>());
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
  /// Makes a window that has no memory until some is attached.
  [[nodiscard]] static window dynamic(const communicator& ranks) {
    return {ranks, window_flavor::dynamic, nullptr, 0};
  }

  /// This rank's own elements.
  [[nodiscard]] std::span<T> local() const { return part(detail::rank_in(*state_)); }
  /// Gives another rank's elements, or none if they are not mapped into this process.
  [[nodiscard]] std::span<T> part(int rank) const {
    const detail::window_part found = detail::query_part(*state_, rank);
    return {reinterpret_cast<T*>(found.base), static_cast<std::size_t>(found.size) / sizeof(T)};
  }

  /// Adds memory to a dynamic window, and gives the position of its first element for other ranks
  /// to use.
  at attach(std::span<T> memory) const {
    detail::attach(*state_, memory.data(), static_cast<std::int64_t>(memory.size_bytes()));
    return at_address(reinterpret_cast<std::intptr_t>(memory.data()));
  }
  /// The position in a dynamic window of the element at an address that MPI_Get_address gave.
  [[nodiscard]] static at at_address(std::int64_t address) noexcept {
    return at{detail::dynamic_index<sizeof(T)>::of(address)};
  }
  /// Removes memory from a dynamic window.
  void detach(std::span<T> memory) const { detail::detach(*state_, memory.data()); }

  /// Opens a passive-target epoch on one rank.
  lock_epoch<T> lock(int rank, lock_type type = lock_type::exclusive) const {
    const detail::observed_call seen{"lock"};
    detail::lock(*state_, type, rank, 0);
    return {state_, kind::lock, rank};
  }
  /// Opens a passive-target epoch on every rank, with shared locks.
  lock_all_epoch<T> lock_all() const {
    const detail::observed_call seen{"lock_all"};
    detail::lock_all(*state_, 0);
    return {state_, kind::lock_all};
  }
  /// Opens an epoch in which every rank may access every other. Opening and closing are both
  /// collective.
  access_epoch<T> fence() const {
    detail::finish_abandoned_post(*state_);
    const detail::observed_call seen{"fence"};
    detail::fence(*state_, detail::assertion::no_precede);
    return {state_, kind::fence};
  }
  /// Opens an epoch on `targets`, once each has called `post`. A rank that does both posts first.
  access_epoch<T> start(const group& targets) const {
    const detail::observed_call seen{"window::start"};
    detail::start(*state_, targets, 0);
    return {state_, kind::start};
  }
  /// Lets `origins` access this rank until the epoch closes.
  exposure_epoch post(const group& origins) const {
    detail::finish_abandoned_post(*state_);
    const detail::observed_call seen{"post"};
    detail::post(*state_, origins, 0);
    return {state_, kind::post};
  }

  /// Ends the pending operations of every rank on this window with a `process_failure`, and all
  /// later ones. One rank alone may call this.
  void revoke() const { detail::own_communicator(*state_).revoke(); }
  /// Whether this rank has revoked the window, or has heard that another has.
  [[nodiscard]] bool is_revoked() const { return detail::own_communicator(*state_).is_revoked(); }
  /// The ranks that are known to have failed, in the order of the news.
  [[nodiscard]] std::vector<detail::when_used<int, T>> failed_ranks() const {
    return detail::own_communicator(*state_).template failed_ranks<T>();
  }

  /// `put`, `get` and `accumulate` exist here only to say, at compile time, that accesses need an
  /// epoch.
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

  /// `state` and `shared_state` serve the library.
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

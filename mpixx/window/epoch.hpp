// The epochs of the native API. Accesses exist only on these, so none can happen outside one.
#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <memory>
#include <utility>

#include "mpixx/comm/arguments.hpp"
#include "mpixx/type/bound_buffer.hpp"
#include "mpixx/type/operators.hpp"
#include "mpixx/window/access.hpp"
#include "mpixx/window/epochs.hpp"

namespace mpixx {

/// The index of an element in the target's part. In a dynamic window, what `attach` returned there.
struct at {
  template <std::integral Number>
  constexpr explicit at(Number number) noexcept : index{static_cast<std::int64_t>(number)} {}

  std::int64_t index;
};

namespace detail {

/// Keeps an epoch open until it is closed or destroyed.
class open_epoch {
 public:
  enum class kind : std::uint8_t { lock, lock_all, fence, start, post };

  open_epoch(std::shared_ptr<window_state> window, kind opened, int rank = proc_null) noexcept
      : window_{std::move(window)}, kind_{opened}, rank_{rank} {}
  open_epoch(open_epoch&&) noexcept = default;
  open_epoch& operator=(open_epoch&&) = delete;
  /// Closes, and throws what that throws. While an exception unwinds, it only waits for this
  /// process's own accesses.
  ~open_epoch() noexcept(false);

  /// Completes the epoch's accesses, and ends it.
  void close();

 protected:
  /// Refuses an epoch that has been closed or moved from.
  [[nodiscard]] window_state& window() const {
    if (window_ == nullptr) [[unlikely]] {
      refuse_closed();
    }
    return *window_;
  }
  [[nodiscard]] int locked_rank() const noexcept { return rank_; }

 private:
  [[noreturn]] static void refuse_closed();

  std::shared_ptr<window_state> window_;
  kind kind_;
  int rank_;
  int exceptions_at_start_ = std::uncaught_exceptions();
};

/// Only a view that is plainly a loan, such as a `std::span`, is used after its call returns. Other
/// data is often declared after its epoch, and so is destroyed before the epoch completes.
template <class Data>
concept lent_to_epoch = direct_data<Data> && std::ranges::borrowed_range<std::remove_cvref_t<Data>>;

/// The accesses to one target.
template <class T>
class target_accesses {
 public:
  target_accesses(window_state& window, int rank) noexcept : window_{window}, rank_{rank} {}

  template <class Data>
  void put(Data&& data, at position) const {
    read(std::forward<Data>(data), position,
         [&](const buffer& origin, const place& where, auto* tracker) {
           detail::put(window_, origin, where, tracker);
         });
  }

  template <class Data, class Operation>
  void accumulate(Data&& data, at position, Operation operation) const {
    read(std::forward<Data>(data), position,
         [&](const buffer& origin, const place& where, auto* tracker) {
           detail::accumulate(window_, origin, where, predefined_for(operation), tracker);
         });
  }

  template <class Data>
  void get(Data&& data, at position) const {
    static_assert(!owning_data<Data>, "mpixx: a get into a temporary would be lost");
    write_buffer<Data> out{std::forward<Data>(data)};
    const buffer result = out.open();
    request tracker;
    detail::get(window_, result, place_for<Data>(result, position),
                lent_to_epoch<Data> ? nullptr : &tracker);
    tracker.wait();
    out.store(result.size);
  }

  [[nodiscard]] T get(at position) const {
    return fetch([&](const buffer& result, request& tracker) {
      detail::get(window_, result, one_element(position), &tracker);
    });
  }

  /// Gives the value from before. `predefined_reduction::no_op` makes it an atomic read.
  template <class Operation>
  T fetch_and_op(const T& value, at position, Operation operation) const {
    return fetch([&](const buffer& result, request& tracker) {
      get_accumulate(window_, buffer_of(value), result, one_element(position),
                     predefined_for(operation), &tracker);
    });
  }

  /// Stores `desired` if the element equals `expected`, and gives the value from before.
  T compare_and_swap(const T& expected, const T& desired, at position) const {
    return fetch([&](const buffer& result, request& tracker) {
      detail::compare_and_swap(window_, buffer_of(desired), buffer_of(expected), result,
                               one_element(position), &tracker);
    });
  }

 private:
  template <class Operation>
  static reduction predefined_for(Operation operation) {
    if constexpr (std::same_as<Operation, predefined_reduction>) {
      return operation;
    } else {
      constexpr auto known = predefined_like<Operation, T>();
      static_assert(known.has_value(),
                    "mpixx: a window takes only the predefined operations, such as std::plus{}, "
                    "mpixx::maximum{} or mpixx::predefined_reduction::replace");
      return *known;
    }
  }

  [[nodiscard]] place one_element(at position) const {
    return {rank_, position.index, 1, state_of<T>()};
  }

  template <class Data>
  [[nodiscard]] place place_for(const buffer& data, at position) const {
    static_assert(described_data<Data> || std::same_as<element_of<Data>, T>,
                  "mpixx: the data's elements are not of the window's type");
    const type_state& element = state_of<T>();
    return {rank_, position.index, static_cast<std::int64_t>(data.size) / element.size, element};
  }

  template <class Data, class Access>
  void read(Data&& data, at position, Access access) const {
    read_buffer<Data> in{std::forward<Data>(data)};
    const buffer origin = in.open();
    request tracker;
    access(origin, place_for<Data>(origin, position), lent_to_epoch<Data> ? nullptr : &tracker);
    tracker.wait();
  }

  template <class Access>
  static T fetch(Access access) {
    T value{};
    request tracker;
    access(buffer_of(value), tracker);
    tracker.wait();
    return value;
  }

  window_state& window_;
  int rank_;
};

}  // namespace detail

/// An epoch on one locked rank.
template <class T>
class [[nodiscard]] lock_epoch : public detail::open_epoch {
 public:
  using open_epoch::open_epoch;

  template <class Data>
  void put(Data&& data, at position) const {
    target().put(std::forward<Data>(data), position);
  }
  template <class Data>
  void get(Data&& data, at position) const {
    target().get(std::forward<Data>(data), position);
  }
  [[nodiscard]] T get(at position) const { return target().get(position); }
  template <class Data, class Operation>
  void accumulate(Data&& data, at position, Operation operation) const {
    target().accumulate(std::forward<Data>(data), position, operation);
  }
  template <class Operation>
  T fetch_and_op(const T& value, at position, Operation operation) const {
    return target().fetch_and_op(value, position, operation);
  }
  T compare_and_swap(const T& expected, const T& desired, at position) const {
    return target().compare_and_swap(expected, desired, position);
  }

  /// Completes the accesses so far, at the target too.
  void flush() const { detail::flush(window(), locked_rank(), detail::flush_kind::remote); }

 private:
  [[nodiscard]] detail::target_accesses<T> target() const { return {window(), locked_rank()}; }
};

/// An epoch on several ranks, from `fence` or `start`.
template <class T>
class [[nodiscard]] access_epoch : public detail::open_epoch {
 public:
  using open_epoch::open_epoch;

  template <class Data>
  void put(Data&& data, to destination, at position) const {
    target(destination.rank).put(std::forward<Data>(data), position);
  }
  template <class Data>
  void get(Data&& data, from source, at position) const {
    target(source.rank).get(std::forward<Data>(data), position);
  }
  [[nodiscard]] T get(from source, at position) const { return target(source.rank).get(position); }
  template <class Data, class Operation>
  void accumulate(Data&& data, to destination, at position, Operation operation) const {
    target(destination.rank).accumulate(std::forward<Data>(data), position, operation);
  }
  template <class Operation>
  T fetch_and_op(const T& value, to destination, at position, Operation operation) const {
    return target(destination.rank).fetch_and_op(value, position, operation);
  }
  T compare_and_swap(const T& expected, const T& desired, to destination, at position) const {
    return target(destination.rank).compare_and_swap(expected, desired, position);
  }

 private:
  [[nodiscard]] detail::target_accesses<T> target(int rank) const { return {window(), rank}; }
};

/// An epoch with a shared lock on every rank.
template <class T>
class [[nodiscard]] lock_all_epoch : public access_epoch<T> {
 public:
  using access_epoch<T>::access_epoch;

  /// Completes the accesses so far, at their targets too.
  void flush() const { detail::flush_all(this->window(), detail::flush_kind::remote); }
  void flush(to destination) const {
    detail::flush(this->window(), destination.rank, detail::flush_kind::remote);
  }
  /// Orders this process's own loads and stores with other ranks' accesses.
  void sync() const { detail::synchronise_memory(this->window()); }
};

/// The time in which other ranks may access this one, from `post`. Closing waits for them.
class [[nodiscard]] exposure_epoch : public detail::open_epoch {
 public:
  using open_epoch::open_epoch;
};

}  // namespace mpixx

// The accesses that every epoch of the native API has, in their three forms.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <utility>

#include "mpixx/comm/detail/results.hpp"
#include "mpixx/type/detail/reduction_for.hpp"
#include "mpixx/window/detail/access.hpp"
#include "mpixx/window/detail/addressing.hpp"

namespace mpixx::detail {

/// The one-sided accesses, which are a base of each epoch. `Named` has one type if accesses name
/// their target, as `to` or `from`, and else none. A request is complete when the caller's data is
/// free or has arrived; only a flush or the epoch's end says that the target has it.
template <class Epoch, class T, class... Named>
class epoch_accesses {
  template <class Each>
  using dest = for_each_target<to, Each>;
  template <class Each>
  using source = for_each_target<from, Each>;

 public:
  /// Writes data to the target's elements from `position` on. A borrowed view, such as a
  /// `std::span`, stays in use until a flush or the epoch's end. Other data is free when this
  /// returns.
  template <class Data>
  void put(Data&& data, dest<Named>... target, at position) const {
    put_as(blocking_form{}, std::forward<Data>(data), spot_of(position, target.rank...));
  }
  /// The nonblocking form of `put`.
  template <class Data>
  [[nodiscard]] request start_put(Data&& data, dest<Named>... target, at position) const {
    return put_as(nonblocking_form{}, std::forward<Data>(data), spot_of(position, target.rank...));
  }
  /// The asynchronous form of `put`.
  template <class Data, completion_token Token = default_token>
  auto async_put(Data&& data, dest<Named>... target, at position, Token&& token = {}) const {
    return put_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                  spot_of(position, target.rank...));
  }

  /// Reads the target's elements from `position` on. A borrowed view is filled by the next flush or
  /// the epoch's end, and other data when this returns.
  template <class Data>
  void get(Data&& data, source<Named>... target, at position) const {
    if constexpr (owning_data<Data>) misuse::temporary_storage<Data>();
    get_as(blocking_form{}, std::forward<Data>(data), spot_of(position, target.rank...));
  }
  /// The nonblocking form of `get`. A container that is moved in comes back as the result.
  template <class Data>
  [[nodiscard]] auto start_get(Data&& data, source<Named>... target, at position) const {
    return get_as(nonblocking_form{}, std::forward<Data>(data), spot_of(position, target.rank...));
  }
  /// The asynchronous form of `get`.
  template <class Data, completion_token Token = default_token>
  auto async_get(Data&& data, source<Named>... target, at position, Token&& token = {}) const {
    return get_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                  spot_of(position, target.rank...));
  }

  /// Reads and returns one element.
  [[nodiscard]] T get(source<Named>... target, at position) const {
    return get_as(blocking_form{}, T{}, spot_of(position, target.rank...));
  }
  [[nodiscard]] pending<T> start_get(source<Named>... target, at position) const {
    return start_get(T{}, target..., position);
  }
  template <completion_token Token = default_token>
  auto async_get(source<Named>... target, at position, Token&& token = {}) const {
    return async_get(T{}, target..., position, std::forward<Token>(token));
  }

  /// Combines data into the target's elements with a predefined operation, atomically for each
  /// number.
  template <class Data, class Operation>
  void accumulate(Data&& data, dest<Named>... target, at position, Operation operation) const {
    accumulate_as(blocking_form{}, std::forward<Data>(data), spot_of(position, target.rank...),
                  predefined_for(operation));
  }
  /// The nonblocking form of `accumulate`.
  template <class Data, class Operation>
  [[nodiscard]] request start_accumulate(Data&& data, dest<Named>... target, at position,
                                         Operation operation) const {
    return accumulate_as(nonblocking_form{}, std::forward<Data>(data),
                         spot_of(position, target.rank...), predefined_for(operation));
  }
  /// The asynchronous form of `accumulate`.
  template <class Data, class Operation, completion_token Token = default_token>
  auto async_accumulate(Data&& data, dest<Named>... target, at position, Operation operation,
                        Token&& token = {}) const {
    return accumulate_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                         spot_of(position, target.rank...), predefined_for(operation));
  }

  /// Accumulates, and returns the elements from before, in the type that `allreduce` would.
  template <class Data, class Operation>
  auto get_accumulate(Data&& data, dest<Named>... target, at position, Operation operation) const {
    return fetch_as(blocking_form{}, std::forward<Data>(data), spot_of(position, target.rank...),
                    predefined_for(operation));
  }
  /// The nonblocking form of `get_accumulate`.
  template <class Data, class Operation>
  [[nodiscard]] auto start_get_accumulate(Data&& data, dest<Named>... target, at position,
                                          Operation operation) const {
    return fetch_as(nonblocking_form{}, std::forward<Data>(data), spot_of(position, target.rank...),
                    predefined_for(operation));
  }
  /// The asynchronous form of `get_accumulate`.
  template <class Data, class Operation, completion_token Token = default_token>
  auto async_get_accumulate(Data&& data, dest<Named>... target, at position, Operation operation,
                            Token&& token = {}) const {
    return fetch_as(async_with(std::forward<Token>(token)), std::forward<Data>(data),
                    spot_of(position, target.rank...), predefined_for(operation));
  }

  /// Accumulates one element, and returns its value from before. With `predefined_reduction::no_op`
  /// it is an atomic read.
  template <class Operation>
  T fetch_and_op(const T& value, dest<Named>... target, at position, Operation operation) const {
    return get_accumulate(value, target..., position, operation);
  }
  /// The nonblocking form of `fetch_and_op`.
  template <class Operation>
  [[nodiscard]] pending<T> start_fetch_and_op(T value, dest<Named>... target, at position,
                                              Operation operation) const {
    return start_get_accumulate(std::move(value), target..., position, operation);
  }
  /// The asynchronous form of `fetch_and_op`.
  template <class Operation, completion_token Token = default_token>
  auto async_fetch_and_op(T value, dest<Named>... target, at position, Operation operation,
                          Token&& token = {}) const {
    return async_get_accumulate(std::move(value), target..., position, operation,
                                std::forward<Token>(token));
  }

  /// Stores `desired` if the element equals `expected`, and gives the value from before.
  T compare_and_swap(const T& expected, const T& desired, dest<Named>... target,
                     at position) const {
    return swap_as(blocking_form{}, {expected, desired}, spot_of(position, target.rank...));
  }
  /// The nonblocking form of `compare_and_swap`.
  [[nodiscard]] pending<T> start_compare_and_swap(const T& expected, const T& desired,
                                                  dest<Named>... target, at position) const {
    return swap_as(nonblocking_form{}, {expected, desired}, spot_of(position, target.rank...));
  }
  /// The asynchronous form of `compare_and_swap`.
  template <completion_token Token = default_token>
  auto async_compare_and_swap(const T& expected, const T& desired, dest<Named>... target,
                              at position, Token&& token = {}) const {
    return swap_as(async_with(std::forward<Token>(token)), {expected, desired},
                   spot_of(position, target.rank...));
  }

 private:
  struct spot {
    /// Gives the place for as many elements as `data` has.
    [[nodiscard]] place holding(const buffer& data) const {
      const type_state& element = state_of<T>();
      const std::int64_t width = predefined_of<T>() ? std::int64_t{sizeof(T)} : element.size;
      return {rank, index, static_cast<std::int64_t>(data.size) / width, element};
    }

    int rank;
    std::int64_t index;
  };

  const Epoch& epoch() const noexcept { return static_cast<const Epoch&>(*this); }
  spot spot_of(at position) const noexcept { return spot_of(position, epoch().locked_rank()); }
  spot spot_of(at position, int rank) const noexcept {
    return {rank, epoch().is_dynamic() ? dynamic_index<sizeof(T)>::address(position.index)
                                       : position.index};
  }

  template <class Operation>
  static predefined_reduction predefined_for(Operation operation) {
    if constexpr (std::same_as<Operation, predefined_reduction>) {
      check_applies_to<T>(operation);
      return operation;
    } else {
      constexpr auto known = predefined_like<Operation, T>();
      static_assert(known.has_value(),
                    "mpixx: a window takes only the predefined operations, such as std::plus{}, "
                    "mpixx::maximum{} or mpixx::predefined_reduction::replace");
      // The target combines number by number, which is not what a class means by these.
      static_assert(std::is_scalar_v<T> || complex_number<T> || fixed_array<T> ||
                        (known != predefined_reduction::prod &&
                         known != predefined_reduction::min && known != predefined_reduction::max),
                    "mpixx: a window cannot call a class's own operators. To combine its members "
                    "one by one, pass an mpixx::predefined_reduction");
      if constexpr (known && holds_bytes<T>() && !works_on_bytes(*known)) {
        misuse::arithmetic_on_bytes<T>();
      }
      return *known;
    }
  }

  /// `access(window, input, out, tracker)` opens the output, and calls the core.
  template <class Data, bool Lends = lent_to_epoch<Data>, class Form, class In, class Out,
            class Access>
  auto run(Form form, In in, Out out, Access access) const {
    if constexpr (!described_data<Data> && !std::same_as<element_of<Data>, T> &&
                  !std::same_as<std::remove_cvref_t<Data>, T>) {
      misuse::other_elements<element_of<Data>, T>();
    }
    if constexpr (std::is_same_v<Form, blocking_form>) {
      request tracker;
      access(epoch().window(), in.open(), out, Lends ? nullptr : &tracker);
      if (!Lends) tracker.wait();
      out.finish({});
      if constexpr (Out::returned) return std::move(out.result());
    } else {
      return launch<void>(std::move(form), epoch().shared_window(), std::move(in), std::move(out),
                          [access](const auto& on, const buffer& input, Out& output) {
                            request tracker;
                            access(*on, input, output, &tracker);
                            return tracker;
                          });
    }
  }

  template <class Form, class Data>
  auto put_as(Form form, Data&& data, spot where) const {
    return run<Data>(std::move(form), input_of<Form, Data>(data), no_buffer{},
                     [where](window_state& on, const buffer& origin, no_buffer&, request* tracker) {
                       const observed_call seen{"put", origin.size};
                       detail::put(on, origin, where.holding(origin), tracker);
                     });
  }

  template <class Form, class Data>
  auto get_as(Form form, Data&& data, spot where) const {
    return run<Data>(std::move(form), no_buffer{},
                     storage_output<Data, buffer_shape::any>{std::forward<Data>(data)},
                     [where](window_state& on, const buffer&, auto& out, request* tracker) {
                       const buffer result = out.open();
                       const observed_call seen{"get", result.size};
                       detail::get(on, result, where.holding(result), tracker);
                     });
  }

  template <class Form, class Data>
  auto accumulate_as(Form form, Data&& data, spot where, predefined_reduction operation) const {
    return run<Data>(std::move(form), input_of<Form, Data>(data), no_buffer{},
                     [=](window_state& on, const buffer& origin, no_buffer&, request* tracker) {
                       const observed_call seen{"accumulate", origin.size};
                       detail::accumulate(on, origin, where.holding(origin), operation, tracker);
                     });
  }

  template <class Form, class Data>
  auto fetch_as(Form form, Data&& data, spot where, predefined_reduction operation) const {
    using result = std::conditional_t<described_data<Data>, std::vector<T>, reduced<Data>>;
    return run<Data, false>(
        std::move(form), input_of<Form, Data>(data), made_output<result>{},
        [=](window_state& on, const buffer& origin, auto& out, request* tracker) {
          const observed_call seen{"get_accumulate", origin.size};
          detail::get_accumulate(on, origin, out.open_for(origin.size), where.holding(origin),
                                 operation, tracker);
        });
  }

  template <class Form>
  auto swap_as(Form form, std::array<T, 2> values, spot where) const {
    return run<T>(std::move(form), read_buffer<std::array<T, 2>>{std::move(values)},
                  made_output<T>{},
                  [where](window_state& on, const buffer& both, auto& out, request* tracker) {
                    const T* const expected = reinterpret_cast<const T*>(both.base);
                    const buffer result = out.open();
                    const observed_call seen{"compare_and_swap", result.size};
                    detail::compare_and_swap(on, buffer_of(expected[1]), buffer_of(expected[0]),
                                             result, where.holding(result), tracker);
                  });
  }
};

}  // namespace mpixx::detail

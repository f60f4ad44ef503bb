// The outputs of receives: the caller's storage, or a value that is made to fit the message.
#pragma once

#include "mpixx/comm/detail/forms.hpp"
#include "mpixx/type/archive.hpp"
#include "mpixx/type/detail/copy.hpp"

namespace mpixx::detail {

[[noreturn]] void refuse_message_size(const status& message, std::size_t bytes, bool repeated);
[[noreturn]] void refuse_partial_range();

/// Receives into the caller's storage. A container that was moved in comes back with only the
/// elements that arrived.
template <class Data>
struct storage_arrival : write_buffer<Data> {
  using write_buffer<Data>::write_buffer;

  void finish(const status& outcome) {
    this->store(outcome.bytes);
    if constexpr (storage_arrival::returned && resizable_data<Data>) {
      cut_to(this->data(), this->length_for(outcome.bytes));
    }
  }
  auto& result() noexcept { return this->data(); }
};

/// Refuses a `T` that a receive cannot make.
template <class T>
constexpr auto check_received_value() {
  if constexpr (view_data<T> || mapped_data<T>) check_can_be_made<T>();
  check_default_constructor<T>();
}

/// Receives a value, or a container of any size. The message must fill it exactly.
template <class T>
struct value_arrival : write_buffer<T> {
  using checked = decltype(check_received_value<T>());

  value_arrival() : write_buffer<T>{T{}} {}

  /// Sizes the container. It rounds up, so that a message of a wrong size is reported as such, and
  /// not as truncated.
  buffer open_for([[maybe_unused]] std::size_t bytes) {
    if constexpr (resizable_data<T>) {
      check_can_be_made<T>();
      set_size(this->data(), bytes == 0 ? 0 : this->length_for(bytes - 1) + 1);
    }
    const buffer room = this->open();
    if constexpr (of_kind<T, type_kind::range> && !resizable_data<T>) {
      // A range of a fixed size arrives whole only if its elements are all that it has.
      if constexpr (!std::is_trivially_destructible_v<T>) check_can_be_made<T>();
      if (length_of(this->data()) * sizeof(element_of<T>) != sizeof(T)) refuse_partial_range();
    }
    room_ = room.size;
    return room;
  }

  void finish(const status& outcome) {
    if (outcome.bytes != room_ && outcome.source != proc_null && !outcome.cancelled) [[unlikely]] {
      const auto width = static_cast<std::size_t>(state_of<element_of<T>>().size);
      refuse_message_size(outcome, resizable_data<T> ? width : room_, resizable_data<T>);
    }
    this->store(outcome.bytes);
  }
  T& result() noexcept { return this->data(); }

 private:
  std::size_t room_ = 0;
};

/// Receives into separate bytes first, because a container cannot grow when the message comes,
/// which may be on the helper thread.
template <class T>
struct unsized_arrival : value_arrival<T> {
  void finish(const status& outcome) {
    unpack({bytes.get(), outcome.bytes}, this->open_for(outcome.bytes), 0);
    value_arrival<T>::finish(outcome);
  }

  std::unique_ptr<when_used<std::byte[], T>> bytes;
};

/// Receives nested data, as a new value or into an lvalue whose contents are replaced.
template <class Data>
struct decoded_arrival {
  static constexpr bool dispensable = false;
  static constexpr bool returned = owning_data<Data>;

  static void expect_reruns() noexcept {}
  static void reload() noexcept {}
  void finish(const status& outcome) {
    if constexpr (returned && of_kind<Data, type_kind::range>) check_can_be_made<Data>();
    if (outcome.source == proc_null || outcome.cancelled) return;
    decoder{{bytes.get(), outcome.bytes}}.read_all(data);
  }
  auto& result() noexcept { return data; }

  Data data{};
  std::unique_ptr<when_used<std::byte[], Data>> bytes{};
};

/// The output of a receive into the caller's data.
template <class Data>
auto arrival_into(Data&& data) {
  if constexpr (decoded_data<Data>) {
    if constexpr (std::is_const_v<std::remove_reference_t<Data>>) misuse::const_storage<Data>();
    return decoded_arrival<Data>{std::forward<Data>(data)};
  } else {
    return storage_arrival<Data>{std::forward<Data>(data)};
  }
}

template <class T>
inline constexpr bool is_with_status = false;
template <class T>
inline constexpr bool is_with_status<with_status<T>> = true;

/// Adds the status to the result of another output.
template <class Arrival>
struct status_arrival : Arrival {
  void finish(const status& outcome) {
    Arrival::finish(outcome);
    both = {std::move(Arrival::result()), outcome};
  }
  auto& result() noexcept { return both; }

  with_status<result_of<Arrival>> both{};
};

/// The output of a pending receive that returns a `T`.
template <class T>
auto arrival_of() {
  if constexpr (is_with_status<T>) {
    using arrival = decltype(arrival_of<decltype(T::value)>());
    return status_arrival<arrival>{arrival_of<decltype(T::value)>()};
  } else if constexpr (decoded_data<T>) {
    check_received_value<T>();
    check_keeps_order<T>();
    return decoded_arrival<T>{};
  } else if constexpr (resizable_data<T>) {
    return unsized_arrival<T>{};
  } else {
    return value_arrival<T>{};
  }
}

/// An output that takes a message of any size.
template <class Arrival>
concept unsized = requires(Arrival& out) { out.bytes; };

/// Opens an output whose size does not depend on the message.
template <class Arrival>
buffer room_of(Arrival& out) {
  if constexpr (requires { out.open_for(0); }) {
    return out.open_for(0);
  } else {
    return out.open();
  }
}

template <class Data>
constexpr auto check_receives_into() noexcept {
  if constexpr (owning_data<Data>) misuse::temporary_storage<Data>();
}

}  // namespace mpixx::detail

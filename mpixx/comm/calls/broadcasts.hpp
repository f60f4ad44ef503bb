// A communicator's barrier and broadcast.
#pragma once

#include "mpixx/comm/detail/nested_parts.hpp"
#include "mpixx/comm/detail/staged.hpp"

namespace mpixx::detail {

template <class Communicator>
class broadcast_calls {
 public:
  /// Returns once every rank has called it.
  void barrier() const { collective_forms<collective::barrier>::run(comm(), {}); }
  /// The nonblocking form of `barrier`.
  [[nodiscard]] request start_barrier() const { return start_barrier_on(comm()); }
  /// The persistent form of `barrier`.
  [[nodiscard]] request persistent_barrier() const {
    return collective_forms<collective::barrier>::persistent(comm(), {});
  }
  /// The asynchronous form of `barrier`.
  template <completion_token Token = default_token>
  auto async_barrier(Token&& token = {}) const {
    return launch_async<void>(std::forward<Token>(token), comm(), start_barrier_on);
  }

  /// Copies the root's data to every rank, where it must have the same size. A temporary comes back
  /// as the result.
  template <class Data>
  auto broadcast(Data&& data, root origin) const {
    if constexpr (decoded_data<Data>) {
      broadcastv(data, origin);
      if constexpr (owning_data<Data>) return std::forward<Data>(data);
    } else {
      return broadcast_as(blocking_form{}, comm(), std::forward<Data>(data), origin);
    }
  }
  /// The nonblocking form of `broadcast`.
  template <class Data>
  [[nodiscard]] auto start_broadcast(Data&& data, root origin) const {
    return broadcast_as(nonblocking_form{}, comm(), std::forward<Data>(data), origin);
  }
  /// The persistent form of `broadcast`.
  template <class Data>
  [[nodiscard]] request persistent_broadcast(Data&& data, root origin) const {
    return broadcast_as(persistent_form{}, comm(), std::forward<Data>(data), origin);
  }
  /// The asynchronous form of `broadcast`.
  template <class Data, completion_token Token = default_token>
  auto async_broadcast(Data&& data, root origin, Token&& token = {}) const {
    return broadcast_as(async_with<Data>(std::forward<Token>(token)), comm(),
                        std::forward<Data>(data), origin);
  }

  /// Broadcasts a container, after giving it on every rank the size that it has on the root.
  template <class Container>
  void broadcastv(Container& data, root origin) const {
    if constexpr (decoded_data<Container>) {
      const collective::role role = collective::role_of(comm(), origin.rank);
      byte_vector bytes = role.is_root ? encoded(data) : byte_vector{};
      broadcastv(bytes, origin);
      if (role.is_member && !role.is_root) decoder{bytes}.read_all(data);
    } else {
      static_assert(resizable_data<Container>,
                    "mpixx: broadcastv takes a container that has resize");
      check_can_be_made<Container>();
      set_size(data, static_cast<std::size_t>(broadcast(element_count(data), origin)));
      broadcast(data, origin);
    }
  }
  /// The nonblocking form of `broadcastv`. It takes the container by value, and gives it back as
  /// the result, as the asynchronous form does.
  template <class Container>
  [[nodiscard]] pending<Container> start_broadcastv(Container data, root origin) const {
    return counted_broadcast(nonblocking_form{}, comm(), std::move(data), origin);
  }
  /// The asynchronous form of `broadcastv`.
  template <class Container, completion_token Token = default_token>
  auto async_broadcastv(Container data, root origin, Token&& token = {}) const {
    return counted_broadcast(async_with(std::forward<Token>(token)), comm(), std::move(data),
                             origin);
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }

  static request start_barrier_on(comm_state& comm) {
    return hold_self_contained(collective_forms<collective::barrier>::start(comm, {}));
  }

  template <class Form, class Data>
  static auto broadcast_as(Form form, comm_state& comm, Data&& data, root origin) {
    return run_collective(std::move(form), comm, no_buffer{},
                          storage_output<Data, buffer_shape::any>{std::forward<Data>(data)},
                          [origin](comm_state& /*on*/, const buffer& /*send*/, auto& out) {
                            return collective::broadcast{.data = out.open(), .root = origin.rank};
                          });
  }

  template <class Form, class Container>
  static auto counted_broadcast(Form form, comm_state& comm, Container data, root origin) {
    if constexpr (decoded_data<Container>) {
      if constexpr (of_kind<Container, type_kind::range>) check_can_be_made<Container>();
      return then_decode(
          std::move(form), comm, encoded(data),
          [origin](auto step, comm_state& on, auto& bytes) {
            return counted_broadcast(step, on, std::move(bytes), origin);
          },
          decoded<Container>);
    } else {
      static_assert(resizable_data<Container>,
                    "mpixx: broadcastv takes a container that has resize");
      check_can_be_made<Container>();
      return after_counts(
          std::move(form), comm, std::move(data),
          [origin](auto step, comm_state& on, auto& mine) {
            return broadcast_as(step, on, element_count(mine), origin);
          },
          [origin](auto step, comm_state& on, auto& mine, std::int64_t size) {
            set_size(mine, static_cast<std::size_t>(size));
            return broadcast_as(step, on, std::move(mine), origin);
          });
    }
  }
};

}  // namespace mpixx::detail

// A communicator's barrier and broadcast.
#pragma once

#include "mpixx/comm/calls/nested_parts.hpp"
#include "mpixx/comm/calls/staged.hpp"

namespace mpixx::detail {

template <class Communicator>
class broadcast_calls {
 public:
  void barrier() const { collective_forms<collective::barrier>::run(comm(), {}); }
  [[nodiscard]] request start_barrier() const {
    return collective_forms<collective::barrier>::start(comm(), {});
  }
  [[nodiscard]] request persistent_barrier() const {
    return collective_forms<collective::barrier>::persistent(comm(), {});
  }
  template <completion_token Token = default_token>
  auto async_barrier(Token&& token = {}) const {
    return launch_async<void>(std::forward<Token>(token), comm(), [](comm_state& on) {
      return collective_forms<collective::barrier>::start(on, {});
    });
  }

  /// The data has the same size on every rank. A temporary comes back as the result.
  template <class Data>
  auto broadcast(Data&& data, root origin) const {
    if constexpr (decoded_data<Data>) {
      broadcastv(data, origin);
      if constexpr (owning_data<Data>) return std::forward<Data>(data);
    } else {
      return broadcast_as(blocking_form{}, std::forward<Data>(data), origin);
    }
  }
  template <class Data>
  [[nodiscard]] auto start_broadcast(Data&& data, root origin) const {
    return broadcast_as(nonblocking_form{}, std::forward<Data>(data), origin);
  }
  template <class Data>
  [[nodiscard]] request persistent_broadcast(Data&& data, root origin) const {
    return broadcast_as(persistent_form{}, std::forward<Data>(data), origin);
  }
  template <class Data, completion_token Token = default_token>
  auto async_broadcast(Data&& data, root origin, Token&& token = {}) const {
    return broadcast_as(async_with(std::forward<Token>(token)), std::forward<Data>(data), origin);
  }

  /// First gives a container the size that it has on the root.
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
      data.resize(static_cast<std::size_t>(broadcast(element_count(data), origin)));
      broadcast(data, origin);
    }
  }
  /// These take the container by value, and give it back as the result.
  template <class Container>
  [[nodiscard]] pending<Container> start_broadcastv(Container data, root origin) const {
    return counted_broadcast(nonblocking_form{}, std::move(data), origin);
  }
  template <class Container, completion_token Token = default_token>
  auto async_broadcastv(Container data, root origin, Token&& token = {}) const {
    return counted_broadcast(async_with(std::forward<Token>(token)), std::move(data), origin);
  }

 private:
  comm_state& comm() const { return state_behind<Communicator>(this); }

  template <class Form, class Data>
  auto broadcast_as(Form form, Data&& data, root origin) const {
    return run_collective(std::move(form), comm(), no_buffer{},
                          storage_output<Data, buffer_shape::any>{std::forward<Data>(data)},
                          [origin](comm_state& /*on*/, const buffer& /*send*/, auto& out) {
                            return collective::broadcast{.data = out.open(), .root = origin.rank};
                          });
  }

  template <class Form, class Container>
  auto counted_broadcast(Form form, Container data, root origin) const {
    const auto* const self = static_cast<const Communicator*>(this);
    if constexpr (decoded_data<Container>) {
      return then_decode(
          std::move(form), self, encoded(data),
          [origin](const auto& on, auto& bytes) {
            return on.start_broadcastv(std::move(bytes), origin);
          },
          decoded<Container>);
    } else {
      static_assert(resizable_data<Container>,
                    "mpixx: broadcastv takes a container that has resize");
      return after_counts(
          std::move(form), self, std::move(data),
          [origin](const auto& on, auto& mine) {
            return on.start_broadcast(element_count(mine), origin);
          },
          [origin](const auto& on, auto& mine, std::int64_t size) {
            mine.resize(static_cast<std::size_t>(size));
            return on.start_broadcast(std::move(mine), origin);
          });
    }
  }
};

}  // namespace mpixx::detail

// Unix sockets in the abstract namespace, which leave no file behind.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "mpixx/base/descriptor.hpp"

namespace mpixx::detail {

/// The five characters that Linux gives a socket bound with no name. Plain data, for shared memory.
using socket_name = std::array<char, 5>;

/// A datagram socket that becomes readable when any process of this machine rings it.
class doorbell {
 public:
  doorbell();

  [[nodiscard]] int number() const noexcept { return socket_.get(); }
  [[nodiscard]] const socket_name& name() const noexcept { return name_; }

  void ring(const socket_name& other) const noexcept;
  void silence() const noexcept;

 private:
  descriptor socket_;
  socket_name name_{};
};

/// Hands one descriptor to processes of this user that ask for it.
class descriptor_server {
 public:
  descriptor_server();

  [[nodiscard]] const socket_name& name() const noexcept { return name_; }
  /// Returns when `clients` processes have it.
  void serve(const descriptor& shared, int clients) const;

 private:
  descriptor socket_;
  socket_name name_{};
};

descriptor fetch_descriptor(const socket_name& server);

}  // namespace mpixx::detail

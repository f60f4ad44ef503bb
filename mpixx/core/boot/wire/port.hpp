// A port, at which the leader of one group waits for the leader of another.
#pragma once

#include <atomic>
#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "mpixx/core/base/system/descriptor.hpp"
#include "mpixx/core/boot/wire/channel.hpp"

namespace mpixx::detail {

/// This variable tells the mpiexec of a spawned job which mpiexec it belongs to, in a line that has
/// the fields `spawner`, a rank, and `address`, of that mpiexec's bulletin.
inline constexpr const char* guardian_variable = "MPIXX_GUARDIAN";

/// Listens on a Unix socket, and on TCP if it is for other machines too. Its name holds a random
/// token, and only those who send that are admitted. Failures are `errc::port`.
class listening_port {
 public:
  explicit listening_port(bool for_other_machines);

  /// The name has no spaces, and fits the 256 bytes of MPICH's MPI_MAX_PORT_NAME.
  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  /// Blocks until a holder of the name has connected. Gives nothing if the time runs out.
  [[nodiscard]] descriptor accept(deadline end = deadline::max()) const;
  /// Makes `accept` fail, also on another thread.
  void close() noexcept;

 private:
  [[nodiscard]] bool authenticate(int caller) const;

  std::string token_;
  std::string name_;
  std::vector<descriptor> sockets_;
  std::atomic<bool> closed_ = false;
};

/// Blocks until the port's owner accepts.
descriptor connect_to_port(std::string_view name, std::chrono::seconds timeout);

}  // namespace mpixx::detail

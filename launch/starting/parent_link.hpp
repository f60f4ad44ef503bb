// What the mpiexec of a spawned job tells the process that spawned it.
#pragma once

#include <fcntl.h>

#include <optional>
#include <string>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/boot/wire/protocol.hpp"

namespace mpixx::launch {

class parent_link {
 public:
  parent_link() { ::fcntl(detail::parent_socket_number, F_SETFD, FD_CLOEXEC); }

  /// Passes a request for published names to the parent, and gives the answer. The job that no
  /// other has spawned keeps the names for all its descendants.
  [[nodiscard]] std::string ask(const detail::pmi_message& request) const {
    static_cast<void>(socket_.send(request.line()));
    return socket_.receive().line();
  }

  /// Reports the job's end. `failure` says what kept it from starting, or ended it, and `has_died`
  /// whether that was the failure of a process.
  void report(int status, const std::optional<std::string>& failure, bool has_died = false) const {
    static_cast<void>(
        socket_.send(detail::text("cmd=ended status={} died={:d}{}", status, has_died,
                                  failure ? " failure=" + detail::to_hex(*failure) : "")));
  }

 private:
  detail::pmi_socket socket_{detail::parent_socket_number};
};

}  // namespace mpixx::launch

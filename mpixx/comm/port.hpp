// Where another job can connect to this one.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mpixx/detail/standard_library.hpp"

namespace mpixx {

/// An address at which another job can connect. The port is open, and its services are published,
/// until it is destroyed.
class MPIXX_ENTRY_CLASS port {
 public:
  /// Opens a port.
  port();
  port(port&& other) noexcept
      : name_{std::exchange(other.name_, {})}, services_{std::move(other.services_)} {}
  port& operator=(port&& other) noexcept {
    name_.swap(other.name_);
    services_.swap(other.services_);
    return *this;
  }
  ~port();

  /// The name to pass to `accept` and `connect`. Whoever knows it can connect.
  [[nodiscard]] const std::string& name() const noexcept { return name_; }

  /// Lets other jobs find the port under the name of a service.
  void publish(std::string service);
  /// The name of the port that has been published as this service.
  [[nodiscard]] static std::string look_up(std::string_view service);

 private:
  std::string name_;
  detail::unchecked::vector<std::string> services_;
};

}  // namespace mpixx

// A second endpoint, with FI_HMEM, and the registrations of device memory with it.
//
// Asking a provider for FI_HMEM can slow its host messages and can make a CUDA context. So this
// endpoint opens only with the first large message in device memory, and carries nothing else.
#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <span>

#include "mpixx/gpu/allocation.hpp"
#include "mpixx/transport/fabric/endpoint.hpp"

namespace mpixx::detail {

class device_port {
 public:
  explicit device_port(const endpoint& model);
  device_port(const device_port&) = delete;
  device_port& operator=(const device_port&) = delete;
  ~device_port();

  /// Empty if that device memory must be staged. Otherwise the endpoint is open.
  registration cover(std::span<const std::byte> memory);
  /// Null until it is open.
  [[nodiscard]] endpoint* get() const noexcept { return port_.get(); }

 private:
  struct known_allocation {
    device_allocation whole;
    registration region;  ///< Empty if the provider has refused it.
  };

  const endpoint& model_;
  bool may_open_;
  std::size_t most_known_;
  std::unique_ptr<endpoint> port_;
  std::list<known_allocation> known_;  ///< The most recently used first.
};

}  // namespace mpixx::detail

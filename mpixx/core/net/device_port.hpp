// A second endpoint, with FI_HMEM, and the registrations of device memory with it.
//
// Asking a provider for FI_HMEM can slow its host messages and can make a CUDA context. So this
// endpoint opens only with the first large message in device memory, and carries nothing else.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>

#include "mpixx/core/net/endpoint.hpp"

namespace mpixx::detail {

class device_port {
 public:
  explicit device_port(const endpoint& model);
  device_port(const device_port&) = delete;
  device_port& operator=(const device_port&) = delete;
  ~device_port();

  /// Registers device memory, and opens the endpoint if need be. The result is empty if the memory
  /// must be staged. It serves one transfer: a kept one could hold memory that has been freed.
  registration cover(std::span<const std::byte> memory);
  /// Gives the endpoint, or null until it is open.
  [[nodiscard]] endpoint* get() const noexcept { return port_.get(); }

 private:
  const endpoint& model_;
  bool may_open_;
  std::unique_ptr<endpoint> port_;
  std::deque<std::uint64_t> refused_;  ///< The ids of the latest allocations that were refused.
};

}  // namespace mpixx::detail

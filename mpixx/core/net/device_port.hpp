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

  /// Empty if that device memory must be staged. Otherwise the endpoint is open. The result is
  /// for one transfer: a registration that was kept could hold memory that the program has freed.
  registration cover(std::span<const std::byte> memory);
  /// Null until it is open.
  [[nodiscard]] endpoint* get() const noexcept { return port_.get(); }

 private:
  const endpoint& model_;
  bool may_open_;
  std::unique_ptr<endpoint> port_;
  std::deque<std::uint64_t> refused_;  ///< The ids of the latest allocations that were refused.
};

}  // namespace mpixx::detail

// Reads, writes and updates the memory of peers, with a provider's RMA and atomics.
#pragma once

#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "mpixx/core/net/endpoint.hpp"
#include "mpixx/core/transport/rdma.hpp"

namespace mpixx::detail {

/// The program's memory stays registered only while a transfer or a window uses it. Where
/// registering again is costly the provider keeps a cache, which it clears when memory is unmapped.
class fabric_rdma final : public rdma_port {
 public:
  /// Gives null if the endpoint has no RMA, or says that it emulates it.
  static std::unique_ptr<fabric_rdma> open(endpoint& port);

  explicit fabric_rdma(endpoint& port);
  fabric_rdma(const fabric_rdma&) = delete;
  fabric_rdma& operator=(const fabric_rdma&) = delete;
  ~fabric_rdma();

  std::optional<remote_region> publish(const void* owner, std::span<const std::byte> memory,
                                       bool writable) override;
  void withdraw(const void* owner) noexcept override;
  bool transfer(link& path, rdma_direction direction, std::uint64_t key,
                std::span<const rdma_run> runs, bulk_transfer& done) override;
  bool update(link& path, const rdma_atomic& atomic, bulk_transfer& done) override;

 private:
  struct bounce_buffer;
  class access;
  class access_part;
  class run_posting;
  class atomic_posting;

  bounce_buffer* take_bounce_buffer();

  endpoint& port_;
  std::unordered_map<const void*, std::pair<registration, std::size_t>> published_;
  std::size_t room_to_pin_;  ///< So many more bytes may be published.
  std::vector<std::unique_ptr<bounce_buffer>> bounce_buffers_;
  std::vector<bounce_buffer*> spare_;
};

}  // namespace mpixx::detail

// The contract of a network whose cards read and write a peer's memory, with no work at that peer.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "mpixx/core/transport/link.hpp"

namespace mpixx::detail {

/// How a peer's card names the first byte of some registered memory.
struct remote_region {
  std::uint64_t address = 0;
  std::uint64_t key = 0;
};

enum class rdma_direction : std::uint8_t { read, write };

/// Bytes that are contiguous at both ends.
struct rdma_run {
  std::byte* local;
  std::uint64_t remote;
  std::size_t size;
};

/// An atomic operation on one aligned integer of 4 or 8 bytes.
struct rdma_atomic {
  enum class kind : std::uint8_t { read, write, sum, band, bor, bxor, compare_and_swap };
  using value = std::array<std::byte, 8>;  ///< The first `width` bytes count.

  kind operation;
  std::size_t width;
  remote_region target;
  value operand{};
  value compared{};
  std::byte* before;  ///< This gets the old value.
};

/// The lane guards all of this. A link that is passed in is one of the network's. A call that
/// returns false has started nothing; any other is followed, in a later poll, by one `moved`, when
/// the data is in place.
class rdma_port {
 public:
  /// A write of up to this size is made from a copy, so its source is free at once.
  static constexpr std::size_t longest_copied = 8 << 10;

  /// Lets peers read host memory, and write it if `writable`, until `withdraw(owner)`. It gives
  /// nothing if the memory cannot be registered.
  virtual std::optional<remote_region> publish(const void* owner, std::span<const std::byte> memory,
                                               bool writable) = 0;
  virtual void withdraw(const void* owner) noexcept = 0;

  virtual bool transfer(link& path, rdma_direction direction, std::uint64_t key,
                        std::span<const rdma_run> runs, bulk_transfer& done) = 0;
  /// Only a port that `has_atomics` takes this.
  virtual bool update(link& path, const rdma_atomic& atomic, bulk_transfer& done) = 0;

  /// Says whether a receiver should read a large message, as that costs no more registration than
  /// `link::write` does.
  bool reads_messages = false;
  bool has_atomics = false;

 protected:
  ~rdma_port() = default;
};

}  // namespace mpixx::detail

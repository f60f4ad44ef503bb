// What travels in one libfabric message: a sequence number, and one or more packets.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "mpixx/core/transport/link.hpp"

namespace mpixx::detail {

/// With all headers, a datagram fits the 64 KiB that Linux's TCP handles as one segment.
inline constexpr std::size_t largest_datagram_payload = 63 << 10;

struct datagram_header {
  process_id from;
  /// Each pair of processes numbers its datagrams, as providers may complete receives out of order.
  std::uint64_t sequence;
  std::uint64_t key;  ///< This is the key in the receiver's address record.
};

/// A frame precedes each payload, which is padded to a multiple of 8 bytes.
struct packet_frame {
  packet_header header;
  std::uint64_t payload_size;

  static constexpr std::size_t space_for(std::size_t payload) noexcept {
    return sizeof(packet_frame) + (payload + 7) / 8 * 8;
  }
};

using datagram_storage =
    std::array<std::byte,
               sizeof(datagram_header) + packet_frame::space_for(largest_datagram_payload)>;

/// Shows `use` each packet in what follows a datagram's header. Stops at one that overruns it.
template <class Use>
void for_each_packet(std::span<const std::byte> rest, Use use) {
  while (rest.size() >= sizeof(packet_frame)) {
    packet_frame frame;
    std::memcpy(&frame, rest.data(), sizeof frame);
    if (frame.payload_size > rest.size() ||
        packet_frame::space_for(frame.payload_size) > rest.size()) {
      return;
    }
    use(frame.header, rest.subspan(sizeof frame, frame.payload_size));
    rest = rest.subspan(packet_frame::space_for(frame.payload_size));
  }
}

}  // namespace mpixx::detail

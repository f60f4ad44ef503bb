// The kinds of packet, and how plain structs travel in them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

#include "mpixx/core/transport/link.hpp"

namespace mpixx::detail {

enum class packet_kind : std::uint8_t {
  more,            ///< The next piece of the message that this link has begun.
  eager,           ///< An envelope with its data.
  loan,            ///< The same, if the receiver does not fetch the data at once: `link::lend`.
  offer,           ///< An envelope whose data waits at the sender.
  request,         ///< Asks for a range of an offer's data.
  data,            ///< That range.
  written,         ///< That range has been put in place directly.
  settled,         ///< The receiver has fetched, or does not want, some of an offer's bytes.
  withdraw,        ///< Asks to cancel an offer.
  withdrawn,       ///< The offer was cancelled.
  credit,          ///< Room for more eager data.
  window,          ///< One-sided communication, which has its own variants.
  device_request,  ///< Asks for an offer's data to be written to device memory, by CUDA IPC.
  device_written,  ///< That has been done.
  direct_request,  ///< Asks for it to be moved by the network, to or from device memory.
  unreadable,      ///< The rest of a range will not come, because its device has failed.
  farewell,        ///< Between jobs: the sender finalizes, and will post no more receives.
  receipt,         ///< For MPIXX_CHECK: a receive has matched a message.
  digest,          ///< The same: what a rank passed to a collective.
  access_note,     ///< The same: what a one-sided access touched.
  count,
};

inline packet_header header_of(packet_kind kind, std::uint64_t word = 0,
                               std::uint64_t size = 0) noexcept {
  return {.kind = static_cast<std::uint8_t>(kind), .word = word, .size = size};
}

template <class Fields>
  requires std::has_unique_object_representations_v<Fields>
std::span<const std::byte> bytes_of(const Fields& fields) noexcept {
  return std::as_bytes(std::span{&fields, 1});
}

/// Takes a struct off the front of a payload, which may lie at any alignment.
template <class Fields>
Fields take_front(std::span<const std::byte>& payload) noexcept {
  Fields fields;
  std::memcpy(&fields, payload.data(), sizeof fields);
  payload = payload.subspan(sizeof fields);
  return fields;
}

/// An operation's address names it to a peer, which only ever hands the name back.
template <class Operation>
std::uint64_t token_of(Operation& named) noexcept {
  return reinterpret_cast<std::uintptr_t>(&named);
}

template <class Operation>
Operation& from_token(std::uint64_t token) noexcept {
  return *reinterpret_cast<Operation*>(token);
}

}  // namespace mpixx::detail

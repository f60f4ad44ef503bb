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
  more,                ///< Carries the next fragment of the message that this link has begun.
  eager,               ///< Carries an envelope with its data.
  rendezvous_request,  ///< Carries an envelope. Data that is not short waits at the sender.
  clear_to_send,       ///< Asks for a range of that data, and may bring a remote key for it.
  data,                ///< Begins a range that goes in packets.
  written,             ///< Says that a range has been written to the receiver's memory.
  released,            ///< Says that the receiver has read, or does not want, some of the data.
  cancel_request,      ///< Asks to cancel a rendezvous request.
  cancelled,           ///< Says that a rendezvous request was cancelled.
  credit,              ///< Grants room for more eager data, or asks for a loan of it.
  extra_credit,        ///< Grants, recalls or gives back credit of a receiver's pool.
  window,              ///< Carries one-sided communication, which has its own variants.
  ipc_request,         ///< Asks for a range to be written to device memory, by CUDA IPC.
  ipc_written,         ///< Answers an `ipc_request`.
  unreadable,          ///< Says that the rest of a range will not come: its device has failed.
  farewell,            ///< Tells another job that the sender finalizes, and receives no more.
  receipt,             ///< Says, under MPIXX_CHECK, that a receive has matched a message.
  call_summary,        ///< Says, under MPIXX_CHECK, what a rank passed to a collective.
  access_note,         ///< Says, under MPIXX_CHECK, what a one-sided access touched.
  recovery,            ///< Carries a note of an agreement or a revocation.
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

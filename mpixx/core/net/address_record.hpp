// The address record: what a process tells those who may send to it over libfabric.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "mpixx/core/base/fail.hpp"

namespace mpixx::detail {

/// A record travels through the launcher, or through a port to another job, and nowhere else.
struct address_record {
  std::uint64_t key = 0;  ///< The key is random. A datagram that lacks it is dropped.
  std::string host;
  std::string address;

  [[nodiscard]] std::string packed() const {
    return std::string{reinterpret_cast<const char*>(&key), sizeof key} + host + '\0' + address;
  }

  /// Unpacks a record, which zeros may follow.
  static address_record from(std::string_view bytes) {
    const std::size_t end = bytes.find('\0', sizeof key);
    if (end == std::string_view::npos) fail(errc::other, "a peer's network address is malformed");
    address_record record{.host = std::string{bytes.substr(sizeof key, end - sizeof key)},
                          .address = std::string{bytes.substr(end + 1)}};
    std::memcpy(&record.key, bytes.data(), sizeof key);
    return record;
  }
};

}  // namespace mpixx::detail

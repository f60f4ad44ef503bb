// What a process tells those who may send to it over libfabric.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "mpixx/core/base/fail.hpp"

namespace mpixx::detail {

/// It travels through the launcher, or through a port to another job, and nowhere else.
struct calling_card {
  std::uint64_t key = 0;  ///< Random. A datagram that lacks it is dropped.
  std::string host;
  std::string address;

  [[nodiscard]] std::string packed() const {
    return std::string{reinterpret_cast<const char*>(&key), sizeof key} + host + '\0' + address;
  }

  /// Zeros may follow the address.
  static calling_card from(std::string_view bytes) {
    const std::size_t end = bytes.find('\0', sizeof key);
    if (end == std::string_view::npos) fail(errc::other, "a peer's network address is malformed");
    calling_card card{.host = std::string{bytes.substr(sizeof key, end - sizeof key)},
                      .address = std::string{bytes.substr(end + 1)}};
    std::memcpy(&card.key, bytes.data(), sizeof key);
    return card;
  }
};

}  // namespace mpixx::detail

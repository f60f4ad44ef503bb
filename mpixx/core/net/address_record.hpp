// The address record: what a process tells those who may send to it over libfabric.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "mpixx/core/base/fail.hpp"

namespace mpixx::detail {

/// The addresses of ucx are this long, and those of other providers are shorter.
inline constexpr std::size_t longest_address = 1024;

/// A record travels through the launcher, or through a port to another job, and nowhere else.
struct address_record {
  std::uint64_t key = 0;  ///< The key is random. A datagram that lacks it is dropped.
  std::string host;
  std::string provider;
  std::string address;

  /// Packs the record, without the zeros at the end of its address.
  [[nodiscard]] std::string packed() const {
    return std::string{reinterpret_cast<const char*>(&key), sizeof key} + host + '\0' + provider +
           '\0' + address.substr(0, address.find_last_not_of('\0') + 1);
  }

  /// Unpacks a record, which zeros may follow.
  static address_record from(std::string_view bytes) {
    const std::size_t first = bytes.find('\0', sizeof key);
    const std::size_t second =
        first == std::string_view::npos ? first : bytes.find('\0', first + 1);
    if (second == std::string_view::npos)
      fail(errc::other, "a peer's network address is malformed");
    address_record record{.host = std::string{bytes.substr(sizeof key, first - sizeof key)},
                          .provider = std::string{bytes.substr(first + 1, second - first - 1)},
                          .address = std::string{bytes.substr(second + 1)}};
    std::memcpy(&record.key, bytes.data(), sizeof key);
    return record;
  }
};

}  // namespace mpixx::detail

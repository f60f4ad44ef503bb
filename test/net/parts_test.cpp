// The parts of the libfabric transport that need no peer.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstdlib>
#include <cstring>
#include <random>
#include <vector>

#include "mpixx/core/net/datagram.hpp"
#include "mpixx/core/net/endpoint.hpp"
#include "mpixx/core/net/tag_source.hpp"

namespace mpixx::detail {
namespace {

TEST_CASE("udp;ofi_rxd is refused with a message that names tcp") {
  using Catch::Matchers::ContainsSubstring;
  ::setenv("FI_PROVIDER", "udp;ofi_rxd", 1);
  CHECK_THROWS_WITH(endpoint{}, ContainsSubstring("udp;ofi_rxd provider is not supported") &&
                                    ContainsSubstring("FI_PROVIDER=tcp"));
}

TEST_CASE("tags come round without 0") {
  tag_source tags{UINT32_MAX - 1};
  CHECK(tags.take() == UINT32_MAX);
  CHECK(tags.take() == 1);
}

TEST_CASE("no bytes lead the reader of a datagram outside it") {
  std::minstd_rand random{1};
  int packets = 0;
  for (int each = 0; each < 20'000; ++each) {
    std::vector<std::byte> datagram(random() % 200);
    for (std::byte& byte : datagram)
      byte = static_cast<std::byte>(random() % 12 == 0 ? random() : 0);
    const std::byte* read = datagram.data();
    for_each_packet(datagram, [&](const packet_header&, std::span<const std::byte> payload) {
      if (payload.data() < read ||
          payload.data() + payload.size() > datagram.data() + datagram.size()) {
        FAIL(each);
      }
      read = payload.data() + payload.size();
      ++packets;
    });
  }
  CHECK(packets > 10'000);
}

TEST_CASE("a packet that claims more than its datagram holds is dropped") {
  for (const std::uint64_t claimed :
       {std::uint64_t{9}, std::uint64_t{1} << 40, ~std::uint64_t{0}}) {
    std::vector<std::byte> datagram(2 * packet_frame::space_for(8));
    const packet_frame whole{.header = {}, .payload_size = 8};
    const packet_frame cut{.header = {}, .payload_size = claimed};
    std::memcpy(datagram.data(), &whole, sizeof whole);
    std::memcpy(datagram.data() + packet_frame::space_for(8), &cut, sizeof cut);
    std::vector<std::size_t> sizes;
    for_each_packet(datagram,
                    [&](const packet_header&, auto data) { sizes.push_back(data.size()); });
    REQUIRE(sizes == std::vector<std::size_t>{8});
  }
}

}  // namespace
}  // namespace mpixx::detail

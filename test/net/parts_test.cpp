// The parts of the libfabric transport that need no peer.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "mpixx/core/net/datagram.hpp"
#include "mpixx/core/net/endpoint.hpp"
#include "mpixx/core/net/send_bursts.hpp"
#include "mpixx/core/net/tag_source.hpp"

namespace mpixx::detail {
namespace {

TEST_CASE("udp;ofi_rxd is refused with a message that names tcp") {
  using Catch::Matchers::ContainsSubstring;
  ::setenv("FI_PROVIDER", "udp;ofi_rxd", 1);
  CHECK_THROWS_WITH(choose_provider(0),
                    ContainsSubstring("udp;ofi_rxd provider is not supported") &&
                        ContainsSubstring("FI_PROVIDER=tcp"));
}

struct set_clock : std::chrono::steady_clock {
  static time_point now() noexcept { return reading; }
  static inline time_point reading;
};

struct bursts {
  /// Gives `h` for each send of a burst that is held, and `-` for each that leaves.
  std::string send(int count, std::chrono::microseconds gap = std::chrono::microseconds{5}) {
    std::string fates;
    for (++polls; count > 0; --count) {
      set_clock::reading += gap;
      fates += policy.holds_next(polls) ? 'h' : '-';
    }
    return fates;
  }

  send_bursts<set_clock> policy;
  std::uint64_t polls = 0;
};

TEST_CASE_METHOD(bursts, "a burst that repeats leaves with its last send") {
  for (int round = 0; round < 3; ++round) CHECK(send(4) == "----");
  CHECK(send(4) == "hhh-");
  CHECK(send(9) == "hhh---hhh");
}

TEST_CASE_METHOD(bursts, "single sends, and sends with computing between them, are never held") {
  for (int round = 0; round < 9; ++round) CHECK(send(1) == "-");
  for (int round = 0; round < 9; ++round) CHECK(send(3, std::chrono::milliseconds{1}) == "---");
}

TEST_CASE_METHOD(bursts, "a short burst that comes again and again is soon left alone") {
  int left_waiting = 0;
  for (int round = 0; round < 100; ++round) {
    for (int each = 0; each < 10; ++each) send(4);
    left_waiting += send(2).back() == 'h' ? 1 : 0;
  }
  CHECK(left_waiting == 3);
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

// The plan that collective accesses follow on parallel file systems.
#include "mpixx/core/io/collective/aggregation.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cstring>
#include <map>
#include <set>

namespace mpixx::detail {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

std::vector<int> hosts_of_ranks(int hosts, int each, bool is_dealt_out) {
  std::vector<int> all(static_cast<std::size_t>(hosts) * each);
  for (int rank = 0; rank < std::ssize(all); ++rank)
    all[rank] = is_dealt_out ? rank % hosts : rank / each;
  return all;
}

TEST_CASE("aggregators are spread evenly over hosts, however ranks are placed") {
  const int host_count = GENERATE(1, 2, 16, 100);
  const std::vector<int> hosts = hosts_of_ranks(host_count, 128, GENERATE(false, true));
  const std::vector<int> ranks =
      choose_aggregators(plan_aggregation({}, {}, hosts).aggregators, hosts);
  CHECK(std::set(ranks.begin(), ranks.end()).size() == ranks.size());
  std::map<int, int> on_host;
  for (const int rank : ranks) ++on_host[hosts[rank]];
  CHECK(std::ssize(on_host) == host_count);
  for (const auto& [host, count] : on_host) CHECK(count == std::max(64 / host_count, 1));
}

TEST_CASE("a host gives no more aggregators than it has ranks, and spaces them") {
  const std::vector<int> hosts{7, 3, 3, 3, 3, 3, 3, 9, 9};
  CHECK(choose_aggregators(7, hosts) == std::vector{0, 1, 7, 2, 8, 4, 5});
  CHECK(choose_aggregators(4, hosts) == std::vector{0, 1, 7, 4});
  CHECK(plan_aggregation({.for_each_host = 2}, {}, hosts).aggregators == 5);
  CHECK(plan_aggregation({.aggregators = 20}, {}, hosts).aggregators == 9);
}

TEST_CASE("on Lustre a chunk is a stripe, and an aggregator has one server in every call") {
  const striping stripes{GENERATE(mebibyte / 16, mebibyte, 3 * mebibyte), GENERATE(2, 7, 48, 200)};
  const aggregation whole = plan_aggregation({}, stripes, hosts_of_ranks(16, 128, false));
  CHECK(whole.aggregators >= std::max<std::int64_t>(stripes.servers, 32));
  std::map<std::int64_t, std::set<std::int64_t>> servers_of;
  for (const std::int64_t span : {mebibyte, 4096 * mebibyte}) {
    const aggregation plan = whole.fitted_to(span);
    REQUIRE(plan.chunk_size == stripes.unit);
    for (std::int64_t stripe = 5; stripe < 1000; ++stripe) {
      servers_of[plan.owner_of(stripe * stripes.unit)].insert(stripe % stripes.servers);
    }
  }
  for (const auto& [aggregator, servers] : servers_of) CHECK(servers.size() == 1);
}

TEST_CASE("on GPFS a chunk is whole blocks, whatever the hint and the length of the access") {
  const std::int64_t block = GENERATE(mebibyte / 4, 3 * mebibyte / 2, 16 * mebibyte);
  const std::int64_t asked = GENERATE(0, 1000, 5 * mebibyte, INT64_MAX);
  const aggregation plan =
      plan_aggregation({.buffer_size = asked}, {.unit = block}, hosts_of_ranks(4, 4, false));
  for (const std::int64_t span : {std::int64_t{1}, 40 * mebibyte, INT64_MAX}) {
    const std::int64_t chunk = plan.fitted_to(span).chunk_size;
    CHECK((chunk % block == 0 && chunk >= block && chunk <= 1024 * mebibyte));
  }
}

template <class T>
void put(std::vector<std::byte>& bytes, std::size_t offset, T value) {
  bytes.resize(std::max(bytes.size(), offset + 32));
  std::memcpy(&bytes[offset], &value, sizeof value);
}

void put_plain(std::vector<std::byte>& bytes, std::size_t offset, std::uint32_t size,
               std::uint16_t count) {
  put(bytes, offset, std::uint32_t{0x0bd10bd0});
  put(bytes, offset + 24, size);
  put(bytes, offset + 28, count);
}

TEST_CASE("Lustre's layouts are read, and a progressive one gives its last component") {
  std::vector<std::byte> layout;
  CHECK(read_lustre_layout(layout) == striping{});
  put_plain(layout, 0, mebibyte, 4);
  CHECK(read_lustre_layout(layout) == striping{mebibyte, 4});

  layout.clear();
  put(layout, 0, std::uint32_t{0x0bd60bd0});
  put(layout, 14, std::uint16_t{2});
  put(layout, 32 + 24, std::uint32_t{128});
  put(layout, 80 + 24, std::uint32_t{200});
  put_plain(layout, 128, mebibyte, 1);
  CHECK(read_lustre_layout(layout) == striping{});
  put_plain(layout, 200, 4 * mebibyte, 16);
  CHECK(read_lustre_layout(layout) == striping{4 * mebibyte, 16});
  put_plain(layout, 200, 4 * mebibyte, UINT16_MAX);
  CHECK(read_lustre_layout(layout) == striping{4 * mebibyte, 0});
  put(layout, 80 + 4, std::uint32_t{0x40});  // The last component is now an extension.
  CHECK(read_lustre_layout(layout) == striping{mebibyte, 1});
}

}  // namespace
}  // namespace mpixx::detail

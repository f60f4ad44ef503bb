// The loader of shared libraries, the cache of large blocks, and the conversions of strings.
#include <unistd.h>

#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <vector>

#include "mpixx/core/base/memory/block_cache.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/base/system/shared_library.hpp"

namespace {

using namespace mpixx::detail;
using Catch::Matchers::EndsWith;
using Catch::Matchers::StartsWith;

constinit shared_library libc{"libc.so.6", RTLD_LAZY, "this test needs libc", "try another"};

struct block {
  std::size_t size;
  block* next = nullptr;
};

constexpr auto any_block = [](const block& /*each*/) { return true; };

}  // namespace

TEST_CASE("a shared library is loaded for its first function") {
  CHECK_FALSE(libc.is_loaded());
  CHECK(MPIXX_FUNCTION_OF(libc, getpid)() == ::getpid());
  CHECK(libc.is_loaded());
  CHECK_THROWS_WITH(libc.find("absent"),
                    "this test needs libc, but this libc.so.6 has no absent\n  try another");
}

TEST_CASE("a missing shared library is named, with advice") {
  shared_library missing{"libmpixx_absent.so", RTLD_LAZY, "this test needs it", "install it"};
  CHECK_THROWS_WITH(missing.load(),
                    StartsWith("this test needs it, which cannot be loaded: libmpixx_absent.so") &&
                        EndsWith("\n  install it"));
}

TEST_CASE("a cached block serves one request of at least a quarter of its size") {
  block_cache<block> cache{1000};
  block kept{400};
  cache.keep(&kept);
  CHECK(cache.take(401, any_block) == nullptr);
  CHECK(cache.take(99, any_block) == nullptr);
  CHECK(cache.take(400, [](const block& /*each*/) { return false; }) == nullptr);
  CHECK(cache.take(100, any_block) == &kept);
  CHECK(cache.take(100, any_block) == nullptr);
}

TEST_CASE("a cache keeps the most recently used blocks that fit its limit") {
  block_cache<block> cache{1000};
  std::array<block, 4> blocks{{{300}, {500}, {600}, {1001}}};
  for (block& each : blocks) cache.keep(&each);
  std::vector<std::size_t> destroyed;
  cache.trim([&](const block* each) { destroyed.push_back(each->size); });
  CHECK(destroyed == std::vector<std::size_t>{1001, 500});
}

TEST_CASE("only a whole word that fits is a number") {
  CHECK(parse_integer("-12") == -12);
  CHECK(parse_integer<std::uint64_t>("4294967296") == std::uint64_t{1} << 32);
  CHECK(parse_integer("644", 8) == 0644);
  for (const char* word : {"", "12x", " 12", "4294967296"}) CHECK_FALSE(parse_integer(word));
}

TEST_CASE("any bytes survive as a word in hexadecimal") {
  const std::string bytes{"\0\n\xff", 3};
  CHECK(to_hex(bytes) == "000aff.");
  CHECK(from_hex(to_hex(bytes)) == bytes);
  CHECK_THROWS(from_hex("0g."));
}

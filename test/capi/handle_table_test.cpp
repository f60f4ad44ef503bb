// The table behind every handle.
#include "mpixx/base/handle_table.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <map>
#include <random>
#include <thread>
#include <vector>

#include "mpixx/base/error.hpp"

using mpixx::detail::handle_kind;
using mpixx::detail::handle_table;

namespace {

template <handle_kind Kind>
std::size_t capacity() {
  static handle_table<int, Kind> table;
  std::size_t inserted = 0;
  try {
    for (;; ++inserted) table.insert(0);
  } catch (const mpixx::error& full) {
    CHECK(full.error_class() == mpixx::errc::no_mem);
  }
  return inserted;
}

}  // namespace

TEST_CASE("a table holds millions of handles, and refuses more") {
  CHECK(capacity<handle_kind::request>() >= 4'000'000);
  CHECK(capacity<handle_kind::group>() >= 1'000'000);
}

TEST_CASE("a table finds exactly the handles that are live") {
  static handle_table<int, handle_kind::datatype> table;
  std::map<std::uint32_t, int> model;
  std::mt19937 random{1};
  for (int step = 0; step < 20'000; ++step) {
    if (model.empty() || random() % 5 < 3) {
      REQUIRE(model.emplace(table.insert(int{step}), step).second);
      continue;
    }
    const auto [handle, value] = *std::next(model.begin(), random() % model.size() % 50);
    REQUIRE(*table.find(handle) == value);
    REQUIRE(table.remove(handle) == value);
    REQUIRE(table.find(handle) == nullptr);
    model.erase(handle);
  }
}

TEST_CASE("requests that one thread makes and another frees leave no slot behind") {
  // Of its own type, since a thread's slots belong to the one table of a type.
  static handle_table<long, handle_kind::request> table;
  std::uint32_t highest = 0;
  for (int round = 0; round < 20; ++round) {
    std::vector<std::uint32_t> handles;
    std::thread{[&] {
      for (int each = 0; each < 1000; ++each) handles.push_back(table.insert(long{each}));
    }}.join();
    REQUIRE(table.size() == 1000);
    for (int each = 0; each < 1000; ++each) {
      highest = std::max(highest, handles[each] % (1U << 22));
      REQUIRE(table.remove(handles[each]) == each);
    }
    REQUIRE(table.size() == 0);
  }
  CHECK(highest < (1U << 14) + 2048);
}

TEST_CASE("the predefined handles of both ABIs have slots of their own") {
  static handle_table<int, handle_kind::datatype> table;
  const std::uint32_t made = table.insert(0);
  for (const std::uint32_t predefined : {0x209U, 0x4c000405U, 0x8c000000U}) {
    CHECK(table.find(predefined) == nullptr);
    table.define(predefined, 1);
    CHECK(*table.find(predefined) == 1);
  }
  CHECK(*table.find(made) == 0);
  CHECK(table.find(0) == nullptr);
  CHECK(table.find(made | std::uint64_t{1} << 40) == nullptr);
}

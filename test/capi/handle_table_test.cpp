// The table behind every handle.
#include "mpixx/core/handle/handle_table.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <map>
#include <random>
#include <thread>
#include <vector>

using mpixx::detail::handle_kind;
using mpixx::detail::handle_table;

namespace {

/// Fills a table far beyond its ordinary handles, and empties it, twice.
template <handle_kind Kind>
void hold_millions() {
  static handle_table<int, Kind> table;
  std::vector<std::uint32_t> handles(4'500'000);
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < std::ssize(handles); ++i) handles[i] = table.insert(int{i});
    REQUIRE(table.size() == handles.size());
    int wrong = 0;
    for (int i = 0; i < std::ssize(handles); ++i) {
      const std::uint32_t handle = handles[i];
      const int* const found = table.find(handle);
      const bool right = handle <= INT32_MAX && !table.is_predefined(handle) && found != nullptr &&
                         *found == i && table.remove(handle) == i && table.find(handle) == nullptr;
      wrong += right ? 0 : 1;
    }
    CHECK(wrong == 0);
    CHECK(table.size() == 0);
    CHECK(std::ranges::max(handles) < (1U << 30) + 2 * handles.size());
  }
  // Handles have generations again once ordinary slots are vacant.
  const std::uint32_t stale = table.insert(0);
  table.remove(stale);
  CHECK(table.insert(0) != stale);
}

}  // namespace

TEST_CASE("a table holds millions of handles, all positive") {
  hold_millions<handle_kind::request>();
  hold_millions<handle_kind::group>();
}

TEST_CASE("a wide handle counts its references") {
  static handle_table<int, handle_kind::communicator> table;
  while (table.insert(0) < 1U << 30) continue;
  const mpixx::detail::handled identity;
  const std::uint32_t handle = table.acquire(identity, 7);
  CHECK(table.acquire(identity, 7) == handle);
  table.release(identity);
  CHECK((*table.find(handle) == 7 && table.is_last_reference(identity)));
  table.release(identity);
  for (const std::uint32_t unknown : {handle, 0x4400'0000U, 0x7fff'ffffU}) {
    CHECK(table.find(unknown) == nullptr);
  }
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
      highest = std::max(highest, handles[each] % (1U << 19));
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

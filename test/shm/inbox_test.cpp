// The inbox, with several writers.
#include "mpixx/core/shm/link/inbox.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <deque>
#include <random>
#include <thread>
#include <vector>

namespace mpixx::detail {
namespace {

struct test_inbox {
  inbox_control control{};
  std::vector<inbox_cell> lines{inbox::total_bytes() / cache_line};
  inbox view{control, reinterpret_cast<std::byte*>(lines.data())};
};

std::size_t any_size(std::minstd_rand& random) {
  return random() % (1 + (largest_local_fragment >> (random() % 12)));
}

TEST_CASE("an inbox gives packets in the order of publication, whichever writers have stopped") {
  test_inbox box;
  std::minstd_rand random{7};
  std::vector<inbox_cell*> being_written;
  std::deque<std::uint64_t> published;
  int refusals = 0;
  for (std::uint64_t step = 0; step < 20000; ++step) {
    const std::size_t choice = random() % 400;
    if (choice == 0) {
      REQUIRE(box.view.has_packet() == !published.empty());
      std::ignore = box.view.read_all([&](const inbox_cell& cell, std::span<const std::byte> data) {
        REQUIRE(cell.header.word == published.front());
        REQUIRE(data.size() == cell.header.size);
        REQUIRE(std::ranges::count(data, static_cast<std::byte>(cell.header.word)) ==
                std::ssize(data));
        published.pop_front();
      });
      REQUIRE(published.empty());
    } else if (choice % 2 == 0 && !being_written.empty()) {
      std::swap(being_written[random() % being_written.size()], being_written.back());
      published.push_back(being_written.back()->header.word);
      box.view.publish(*being_written.back());
      being_written.pop_back();
    } else if (const std::size_t size = any_size(random); inbox_cell* cell = box.view.claim(size)) {
      cell->header = {.word = step, .size = size};
      std::fill_n(cell->room_for(size), size, static_cast<std::byte>(step));
      being_written.push_back(cell);
    } else {
      ++refusals;
    }
  }
  CHECK(refusals > 0);
}

TEST_CASE("cells whose writers have died come back, and no others") {
  test_inbox box;
  inbox_cell* const whole = box.view.claim(largest_local_fragment);
  int lost = 0;
  while (box.view.claim(largest_local_fragment) != nullptr) ++lost;
  const inbox::cell_set claimed = box.view.claimed_cells();
  box.view.publish(*whole);
  inbox_cell* const being_written = box.view.claim(8);

  std::ignore = box.view.free_unpublished(claimed);
  CHECK(box.view.claim(8) != being_written);
  for (; lost != 0; --lost) {
    const inbox_cell* const again = box.view.claim(largest_local_fragment);
    REQUIRE((again != nullptr && again != whole));
  }
  CHECK(box.view.claim(largest_local_fragment) == nullptr);
}

TEST_CASE("the reader of a full inbox learns which writers wait for room") {
  test_inbox box;
  const process_id writer{.job = 1, .rank = 70};
  while (inbox_cell* cell = box.view.claim(largest_local_fragment)) box.view.publish(*cell);
  CHECK(box.view.await_room(writer, largest_local_fragment));
  CHECK_FALSE(box.view.await_room(writer, 8));
  CHECK(box.view.read_all([](auto&&...) {}) == inbox::waiting_bit(writer));
  CHECK(box.view.read_all([](auto&&...) {}) == 0);
  CHECK(box.view.claim(largest_local_fragment) != nullptr);
}

TEST_CASE("each of several threads' packets reach an inbox whole and in order") {
  constexpr int writers = 4;
  constexpr std::uint64_t packets = 5000;
  test_inbox box;
  std::vector<std::jthread> threads;
  threads.reserve(writers);
  for (int rank = 0; rank < writers; ++rank) {
    threads.emplace_back([&box, rank] {
      std::minstd_rand random(rank + 1);
      for (std::uint64_t number = 0; number < packets; ++number) {
        const std::size_t size = any_size(random) / 2;
        inbox_cell* cell = nullptr;
        while ((cell = box.view.claim(size)) == nullptr) std::this_thread::yield();
        cell->writer.rank = rank;
        cell->header.word = number;
        std::fill_n(cell->room_for(size), size, static_cast<std::byte>(number + rank));
        box.view.publish(*cell);
      }
    });
  }
  std::array<std::uint64_t, writers> next{};
  std::uint64_t wrong = 0;
  while (std::ranges::min(next) < packets) {
    std::ignore = box.view.read_all([&](const inbox_cell& cell, std::span<const std::byte> data) {
      const std::uint64_t number = next[cell.writer.rank]++;
      const auto filling = static_cast<std::byte>(number + cell.writer.rank);
      const bool whole = data.empty() || (data.front() == filling && data.back() == filling);
      wrong += cell.header.word == number && whole ? 0 : 1;
    });
    std::this_thread::yield();
  }
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace mpixx::detail

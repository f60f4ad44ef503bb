// The engine's data structures, each against a naive model.
#include <malloc.h>
#include <algorithm>

#include <catch2/catch_test_macros.hpp>
#include <deque>
#include <list>
#include <random>
#include <span>
#include <thread>
#include <vector>

#include "mpixx/core/base/memory/recycler.hpp"
#include "mpixx/core/engine/protocol/matching.hpp"

namespace mpixx::detail {
namespace {

struct item {
  envelope key;
  item* next = nullptr;
  item* previous = nullptr;
  index_entry<item>* entries = nullptr;
  item* older = nullptr;
  item* newer = nullptr;
  std::uint64_t order = 0;
};

envelope random_envelope(std::mt19937& random, int tags, bool wildcards) {
  const auto pick = [&](int count, int wildcard) {
    return wildcards && random() % 5 == 0 ? wildcard : static_cast<int>(random() % count);
  };
  const auto context = static_cast<std::uint32_t>(2 + random() % 2);
  const int source = pick(3, any_source);
  return {context, source, pick(tags, any_tag)};
}

template <class Predicate>
item* take_first(std::list<item*>& items, Predicate wanted) {
  const auto found = std::ranges::find_if(items, wanted);
  if (found == items.end()) return nullptr;
  item* taken = *found;
  items.erase(found);
  return taken;
}

TEST_CASE("hashed matching pairs what a search of two lists would") {
  for (const int tags : {2, 200}) {
    std::mt19937 random{static_cast<std::uint32_t>(tags)};
    std::deque<item> storage;
    posted_receives<item> posted;
    unexpected_messages<item> unexpected;
    std::list<item*> posted_model;
    std::list<item*> unexpected_model;
    for (int step = 0; step < 6000; ++step) {
      // Phases in which one side runs ahead make the tables grow.
      const bool is_receive = random() % 10 < (step / 1000 % 2 == 0 ? 8U : 2U);
      item& made = storage.emplace_back(item{.key = random_envelope(random, tags, is_receive)});
      if (is_receive) {
        item* message = unexpected.find(made.key);
        REQUIRE(message == take_first(unexpected_model,
                                      [&](item* each) { return made.key.accepts(each->key); }));
        if (message != nullptr) {
          unexpected.remove(*message);
        } else {
          posted.post(made);
          posted_model.push_back(&made);
        }
      } else if (item* receive = posted.match(made.key);
                 receive != take_first(posted_model,
                                       [&](item* each) { return each->key.accepts(made.key); })) {
        FAIL("a message met the wrong receive at step " << step);
      } else if (receive == nullptr) {
        unexpected.add(made);
        unexpected_model.push_back(&made);
      }
      const envelope probed = random_envelope(random, tags, true);
      const auto first = std::ranges::find_if(
          unexpected_model, [&](item* each) { return probed.accepts(each->key); });
      REQUIRE(unexpected.find(probed) == (first != unexpected_model.end() ? *first : nullptr));
      item& withdrawn = storage[random() % storage.size()];
      const auto name_of = [](const item& each) {
        return envelope{0, reinterpret_cast<std::uintptr_t>(&each)};
      };
      item* const named = unexpected.find_named(name_of(withdrawn), name_of);
      REQUIRE(named == (unexpected_model.remove(&withdrawn) == 1 ? &withdrawn : nullptr));
      if (named != nullptr) unexpected.remove(*named);
      item& cancelled = storage[random() % storage.size()];
      REQUIRE(posted.remove(cancelled) == (posted_model.remove(&cancelled) == 1));
    }
    for (item* each : unexpected_model) unexpected.remove(*each);
    CHECK(unexpected.oldest() == nullptr);
  }
}

TEST_CASE("recycled blocks of any size have room for all their bytes, and never overlap") {
  std::minstd_rand random{3};
  std::vector<std::span<unsigned char>> live(300);
  for (int step = 0; step < 6000; ++step) {
    const std::size_t index = random() % live.size();
    std::span<unsigned char>& block = live[index];
    if (!block.empty()) {
      REQUIRE(std::ranges::count(block, index % 251) == std::ssize(block));
      recycler::deallocate(block.data(), block.size());
    }
    // Near the ends of the size classes.
    const std::size_t size = ((4 + random() % 4) << (2 + random() % 13)) + random() % 19 - 9;
    block = {static_cast<unsigned char*>(recycler::allocate(size)), size};
    REQUIRE(::malloc_usable_size(block.data()) >= size);
    std::ranges::fill(block, index % 251);
  }
  for (const auto block : live) recycler::deallocate(block.data(), block.size());
}

TEST_CASE("a thread does not hoard the blocks that another has allocated") {
  for (const std::size_t size : {100, 5000}) {
    std::vector<void*> blocks((4 << 20) / size);
    std::size_t before = 0;
    std::size_t after = 0;
    std::jthread{[&] {
      recycler::deallocate(recycler::allocate(size), size);
      before = ::mallinfo2().uordblks;
      std::jthread{[&] {
        std::ranges::generate(blocks, [&] { return recycler::allocate(size); });
      }}.join();
      for (void* each : blocks) recycler::deallocate(each, size);
      after = ::mallinfo2().uordblks;
    }}.join();
    CHECK(after <= before + (64 << 10));
  }
}

}  // namespace
}  // namespace mpixx::detail

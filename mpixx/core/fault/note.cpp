// Merges ballots, and turns them into bytes and back.
#include "mpixx/core/fault/note.hpp"

#include <iterator>

#include "mpixx/core/engine/protocol/packets.hpp"

namespace mpixx::detail::fault {
namespace {

template <class Item>
void unite(std::vector<Item>& into, const std::vector<Item>& more) {
  if (more.empty()) return;
  std::vector<Item> both;
  both.reserve(into.size() + more.size());
  std::ranges::set_union(into, more, std::back_inserter(both));
  into = std::move(both);
}

template <class Item>
void append_list(std::vector<std::byte>& bytes, const std::vector<Item>& items) {
  const std::size_t count = items.size();
  std::ranges::copy(bytes_of(count), std::back_inserter(bytes));
  const auto all = std::as_bytes(std::span{items});
  bytes.insert(bytes.end(), all.begin(), all.end());
}

template <class Item>
std::vector<Item> take_list(std::span<const std::byte>& bytes) {
  std::vector<Item> items(take_front<std::size_t>(bytes));
  for (Item& each : items) each = take_front<Item>(bytes);
  return items;
}

}  // namespace

void ballot::merge(const ballot& other) {
  flags[0] &= other.flags[0];
  flags[1] &= other.flags[1];
  add_failed(other.failed);
  std::erase_if(acknowledged, [&](int rank) { return !contains(other.acknowledged, rank); });
  unite(members, other.members);
}

void ballot::add_failed(const rank_set& more) { unite(failed, more); }

void ballot::append_to(std::vector<std::byte>& bytes) const {
  std::ranges::copy(bytes_of(flags), std::back_inserter(bytes));
  append_list(bytes, failed);
  append_list(bytes, acknowledged);
  append_list(bytes, members);
}

ballot ballot::from(std::span<const std::byte> bytes) {
  return {.flags = take_front<std::array<int, 2>>(bytes),
          .failed = take_list<int>(bytes),
          .acknowledged = take_list<int>(bytes),
          .members = take_list<member_ids>(bytes)};
}

}  // namespace mpixx::detail::fault

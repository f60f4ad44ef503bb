// Keeps an object's attributes, and runs their callbacks outside the lock.
#include "mpixx/core/base/attributes.hpp"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "mpixx/core/base/object.hpp"

namespace mpixx::detail {

struct attribute {
  std::shared_ptr<const attribute_key> key;
  attribute_value value;
};

using attribute_pointer = std::shared_ptr<attribute>;

/// The attributes in the order in which they were set, and a hash table of their positions. Both
/// are arrays, which keeps many attributes in few cache lines.
struct attribute_store {
  static constexpr std::size_t none = SIZE_MAX;

  struct entry {
    /// This is null once the attribute is deleted, but never in the last entry.
    attribute_pointer held;
    std::size_t next_in_bucket = none;
  };

  std::size_t& bucket_of(const attribute_key& key) noexcept {
    return buckets[reinterpret_cast<std::uintptr_t>(&key) % buckets.size()];
  }

  /// Gives the link to the newest entry of `key` that is `wanted`, or else a link that holds
  /// `none`.
  std::size_t& link_to(const attribute_key& key, auto wanted) noexcept {
    std::size_t* link = &bucket_of(key);
    while (*link != none && !wanted(entries[*link].held)) link = &entries[*link].next_in_bucket;
    return *link;
  }

  void append(attribute_pointer added) {
    if (entries.size() == buckets.size()) make_room();
    entries.push_back({std::move(added)});
    link(entries.size() - 1);
  }

  void link(std::size_t position) noexcept {
    entry& added = entries[position];
    added.next_in_bucket = std::exchange(bucket_of(*added.held->key), position);
  }

  /// Drops the deleted entries, and leaves room for as many again as remain.
  void make_room() {
    const auto is_deleted = [](const entry& each) { return !each.held; };
    const std::size_t kept = entries.size() - std::ranges::count_if(entries, is_deleted);
    buckets = std::vector<std::size_t>(2 * kept + 7, none);
    std::erase_if(entries, is_deleted);
    for (std::size_t position = 0; position < kept; ++position) link(position);
  }

  std::vector<entry> entries;
  std::vector<std::size_t> buckets;
};

namespace {

constinit std::mutex guard;

attribute_pointer find(const object& owner, const attribute_key& key) {
  const std::scoped_lock lock{guard};
  attribute_store* const store = owner.attributes.store;
  if (store == nullptr) return nullptr;
  const std::size_t found =
      store->link_to(key, [&](const attribute_pointer& each) { return each->key.get() == &key; });
  return found == attribute_store::none ? nullptr : store->entries[found].held;
}

attribute_pointer newest(const object& owner) {
  const std::scoped_lock lock{guard};
  return owner.attributes.store == nullptr ? nullptr : owner.attributes.store->entries.back().held;
}

std::vector<attribute_pointer> oldest_first(const object& owner) {
  const std::scoped_lock lock{guard};
  std::vector<attribute_pointer> all;
  if (const attribute_store* const store = owner.attributes.store) {
    for (const attribute_store::entry& each : store->entries) {
      if (each.held) all.push_back(each.held);
    }
  }
  return all;
}

void append(const object& owner, attribute added) {
  const auto stored = std::make_shared<attribute>(std::move(added));
  const std::scoped_lock lock{guard};
  if (owner.attributes.store != nullptr) return owner.attributes.store->append(stored);
  auto store = std::make_unique<attribute_store>();
  store->append(stored);
  owner.attributes.store = store.release();
}

void remove(const object& owner, const attribute_pointer& old) {
  old->key->discard(owner, old->value);
  const std::scoped_lock lock{guard};
  // The callback, or another thread, may have removed it already.
  attribute_store*& store = owner.attributes.store;
  if (store == nullptr) return;
  std::size_t& link =
      store->link_to(*old->key, [&](const attribute_pointer& each) { return each == old; });
  if (link == attribute_store::none) return;
  auto& entries = store->entries;
  entries[link].held = nullptr;
  link = entries[link].next_in_bucket;
  while (!entries.empty() && !entries.back().held) entries.pop_back();
  if (entries.empty()) destroy(std::exchange(store, nullptr));
}

}  // namespace

void destroy(attribute_store* store) noexcept { delete store; }

void set_attribute(const object& owner, const attribute_key& key, attribute_value value) {
  // The key is shared first, because the delete callback may free it.
  attribute added{key.shared_from_this(), value};
  delete_attribute(owner, key);
  append(owner, std::move(added));
}

const attribute_value* find_attribute(const object& owner, const attribute_key& key) {
  const attribute_pointer found = find(owner, key);
  return found ? &found->value : nullptr;
}

void delete_attribute(const object& owner, const attribute_key& key) {
  if (const attribute_pointer old = find(owner, key)) remove(owner, old);
}

void delete_attributes(const object& owner) {
  while (const attribute_pointer old = newest(owner)) remove(owner, old);
}

void copy_attributes(const object& original, const object& duplicate) {
  for (const attribute_pointer& each : oldest_first(original)) {
    if (const auto value = each->key->copy(original, each->value)) {
      append(duplicate, {each->key, *value});
    }
  }
}

}  // namespace mpixx::detail

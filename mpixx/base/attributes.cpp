// Keeps an object's attributes, and runs their callbacks outside the lock.
#include "mpixx/base/attributes.hpp"

#include <algorithm>
#include <mutex>

#include "mpixx/base/object.hpp"

namespace mpixx::detail {
namespace {

using attribute_pointer = std::shared_ptr<attribute>;

constinit std::mutex guard;

attribute_pointer find(const object& owner, const attribute_key& key) {
  const std::scoped_lock lock{guard};
  const auto found =
      std::ranges::find(owner.attributes, &key, [](const auto& each) { return each->key.get(); });
  return found == owner.attributes.end() ? nullptr : *found;
}

attribute_pointer newest(const object& owner) {
  const std::scoped_lock lock{guard};
  return owner.attributes.empty() ? nullptr : owner.attributes.back();
}

attribute_set snapshot(const object& owner) {
  const std::scoped_lock lock{guard};
  return owner.attributes;
}

void append(const object& owner, attribute added) {
  auto stored = std::make_shared<attribute>(std::move(added));
  const std::scoped_lock lock{guard};
  owner.attributes.push_back(std::move(stored));
}

void remove(const object& owner, const attribute_pointer& old) {
  old->key->discard(owner, old->value);
  const std::scoped_lock lock{guard};
  std::erase(owner.attributes, old);
}

}  // namespace

void set_attribute(const object& owner, const attribute_key& key, attribute_value value) {
  attribute added{key.shared_from_this(), value};  // First: the callback may free the key.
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
  for (const attribute_pointer& each : snapshot(original)) {
    if (const auto value = each->key->copy(original, each->value)) {
      append(duplicate, {each->key, *value});
    }
  }
}

}  // namespace mpixx::detail

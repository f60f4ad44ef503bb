// A set of items that know their places in it, so that each is added and removed in constant time.
#pragma once

#include <cstdint>
#include <vector>

namespace mpixx::detail {

/// `Item` has a member `std::uint32_t place`.
template <class Item>
class unordered_list {
 public:
  void add(Item& item) {
    item.place = static_cast<std::uint32_t>(items_.size());
    items_.push_back(&item);
  }
  void remove(const Item& item) noexcept {
    replace(item, *items_.back());
    items_.pop_back();
  }
  void replace(const Item& listed, Item& other) noexcept {
    items_[other.place = listed.place] = &other;
  }

  /// `action` may remove the item that it is given.
  template <class Action>
  void for_each(Action action) {
    for (std::size_t each = items_.size(); each-- != 0;) action(*items_[each]);
  }

 private:
  std::vector<Item*> items_;
};

}  // namespace mpixx::detail

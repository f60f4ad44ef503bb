// A first-in, first-out list threaded through its items, in the space of one pointer.
#pragma once

namespace mpixx::detail {

/// `Item` has a member `Item* next`. The list is a circle, known by its last item.
template <class Item>
class queue {
 public:
  [[nodiscard]] bool empty() const noexcept { return last_ == nullptr; }
  [[nodiscard]] bool has_one() const noexcept { return last_ != nullptr && last_->next == last_; }
  [[nodiscard]] Item& front() const noexcept { return *last_->next; }

  void push(Item& item) noexcept {
    if (last_ == nullptr) {
      item.next = &item;
    } else {
      item.next = last_->next;
      last_->next = &item;
    }
    last_ = &item;
  }

  Item& pop() noexcept { return remove_after(*last_); }

  /// The item before the first one that is `wanted`, or null.
  template <class Predicate>
  [[nodiscard]] Item* find_before(Predicate wanted) const noexcept {
    if (last_ == nullptr) return nullptr;
    Item* before = last_;
    do {
      if (wanted(*before->next)) return before;
      before = before->next;
    } while (before != last_);
    return nullptr;
  }

  Item& remove_after(Item& before) noexcept {
    Item& item = *before.next;
    before.next = item.next;
    if (&item == last_) last_ = &before == &item ? nullptr : &before;
    return item;
  }

  /// Whether the item was in the list.
  bool remove(const Item& item) noexcept {
    Item* before = find_before([&](const Item& each) { return &each == &item; });
    if (before != nullptr) remove_after(*before);
    return before != nullptr;
  }

 private:
  Item* last_ = nullptr;
};

}  // namespace mpixx::detail

// A first-in, first-out list threaded through its items, in the space of one pointer.
#pragma once

namespace mpixx::detail {

/// `Item` has a member `Item* next`. The list is a circle, known by its last item.
template <class Item>
class queue {
 public:
  [[nodiscard]] bool empty() const noexcept { return last_ == nullptr; }
  [[nodiscard]] Item& front() const noexcept { return *last_->next; }
  [[nodiscard]] Item& back() const noexcept { return *last_; }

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

  Item& remove_after(Item& before) noexcept {
    Item& item = *before.next;
    before.next = item.next;
    if (&item == last_) last_ = &before == &item ? nullptr : &before;
    return item;
  }

 private:
  Item* last_ = nullptr;
};

}  // namespace mpixx::detail

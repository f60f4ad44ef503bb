// Pairs messages with receives by hashing their envelopes, in the order that the standard asks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "mpixx/base/instruments.hpp"
#include "mpixx/base/queue.hpp"
#include "mpixx/engine/status.hpp"

namespace mpixx::detail {

/// What a message is matched by. In a receive, source and tag may be wildcards.
class envelope {
 public:
  envelope() = default;
  envelope(std::uint32_t context, int source, int tag) noexcept
      : envelope{context, std::uint64_t{static_cast<std::uint32_t>(source)} << 32 |
                              static_cast<std::uint32_t>(tag)} {}
  envelope(std::uint32_t context, std::uint64_t word) noexcept : word_{word}, context_{context} {}

  [[nodiscard]] std::uint32_t context() const noexcept { return context_; }
  [[nodiscard]] int source() const noexcept { return static_cast<int>(word_ >> 32); }
  [[nodiscard]] int tag() const noexcept { return static_cast<int>(word_); }
  /// Source and tag together, as they travel.
  [[nodiscard]] std::uint64_t word() const noexcept { return word_; }

  /// Wildcards are the only negative values.
  [[nodiscard]] bool has_wildcard() const noexcept { return (word_ & 0x8000'0000'8000'0000) != 0; }
  [[nodiscard]] bool accepts(const envelope& message) const noexcept {
    return context_ == message.context_ &&
           (source() == any_source || source() == message.source()) &&
           (tag() == any_tag || tag() == message.tag());
  }
  /// The high bits are the well-mixed ones.
  [[nodiscard]] std::uint64_t hash() const noexcept {
    return (word_ + (std::uint64_t{context_} << 21)) * 0x9e37'79b9'7f4a'7c15;
  }
  friend bool operator==(const envelope&, const envelope&) = default;

 private:
  std::uint64_t word_ = 0;
  std::uint32_t context_ = 0;
};

/// Items with the same `key` keep their order. `Item` also has the `next` of a queue.
template <class Item>
class envelope_table {
 public:
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }
  [[nodiscard]] std::size_t size() const noexcept { return size_.value(); }

  void insert(Item& item) {
    if (size() >= buckets_.size()) [[unlikely]] {
      grow();
    }
    size_.add();
    bucket(item.key).push(item);
  }

  /// The oldest item with this key that is also `wanted`.
  template <class Predicate>
  [[nodiscard]] Item* find(const envelope& key, Predicate wanted) noexcept {
    Item* before =
        bucket(key).find_before([&](const Item& item) { return item.key == key && wanted(item); });
    return before != nullptr ? before->next : nullptr;
  }
  [[nodiscard]] Item* find(const envelope& key) noexcept {
    return find(key, [](const Item&) { return true; });
  }

  /// Removes the oldest item with this key.
  Item* take(const envelope& key) noexcept {
    queue<Item>& items = bucket(key);
    Item* before = items.find_before([&](const Item& item) { return item.key == key; });
    if (before == nullptr) return nullptr;
    size_.subtract();
    return &items.remove_after(*before);
  }

  template <class Action>
  void for_each(Action action) const {
    for (const queue<Item>& items : buckets_) {
      static_cast<void>(items.find_before([&](const Item& item) { return action(item), false; }));
    }
  }

  bool remove(const Item& item) noexcept {
    const bool found = bucket(item.key).remove(item);
    size_.subtract(found ? 1 : 0);
    return found;
  }

 private:
  static constexpr int first_bits = 6;

  queue<Item>& bucket(const envelope& key) noexcept { return buckets_[key.hash() >> shift_]; }

  [[gnu::noinline]] void grow() {
    auto old = std::exchange(buckets_, std::vector<queue<Item>>(buckets_.size() * 2));
    --shift_;
    for (queue<Item>& items : old) {
      while (!items.empty()) {
        Item& item = items.pop();
        bucket(item.key).push(item);
      }
    }
  }

  std::vector<queue<Item>> buckets_ = std::vector<queue<Item>>(std::size_t{1} << first_bits);
  int shift_ = 64 - first_bits;
  tally size_;
};

/// Receives that wait for a message. `Receive` also has an `order` that this sets.
template <class Receive>
class posted_receives {
 public:
  /// Any thread may ask this.
  [[nodiscard]] std::size_t size() const noexcept { return table_.size(); }

  template <class Action>
  void for_each(Action action) const {
    table_.for_each(action);
  }

  void post(Receive& receive) {
    table_.insert(receive);
    receive.order = posted_++;
    wildcards_ += receive.key.has_wildcard() ? 1 : 0;
  }

  /// Removes the oldest receive that accepts this message.
  Receive* match(const envelope& message) noexcept {
    return wildcards_ == 0 ? table_.take(message) : match_among_wildcards(message);
  }

  bool remove(const Receive& receive) noexcept {
    if (!table_.remove(receive)) return false;
    wildcards_ -= receive.key.has_wildcard() ? 1 : 0;
    return true;
  }

 private:
  [[gnu::noinline]] Receive* match_among_wildcards(const envelope& message) noexcept {
    Receive* oldest = nullptr;
    for (const int source : {message.source(), any_source}) {
      for (const int tag : {message.tag(), any_tag}) {
        Receive* found = table_.find(envelope{message.context(), source, tag});
        if (found != nullptr && (oldest == nullptr || found->order < oldest->order)) oldest = found;
      }
    }
    if (oldest != nullptr) remove(*oldest);
    return oldest;
  }

  envelope_table<Receive> table_;
  std::uint64_t posted_ = 0;
  std::size_t wildcards_ = 0;
};

/// Messages that wait for a receive. `Message` also has `older` and `newer` pointers, for the list
/// in order of arrival that a wildcard searches.
template <class Message>
class unexpected_messages {
 public:
  void add(Message& message) {
    table_.insert(message);
    message.older = newest_;
    message.newer = nullptr;
    (newest_ != nullptr ? newest_->newer : oldest_) = &message;
    newest_ = &message;
  }

  [[nodiscard]] const Message* oldest() const noexcept { return oldest_; }

  /// The oldest message that `pattern` accepts.
  [[nodiscard]] Message* find(const envelope& pattern) noexcept {
    if (table_.empty()) return nullptr;
    if (!pattern.has_wildcard()) return table_.find(pattern);
    // A probe asks again and again, and must not search a backlog each time.
    if (std::exchange(searched_for_, pattern) != pattern) last_refused_ = nullptr;
    Message* message = last_refused_ != nullptr ? last_refused_->newer : oldest_;
    for (; message != nullptr && !pattern.accepts(message->key); message = message->newer) {
      last_refused_ = message;
    }
    return message;
  }

  template <class Predicate>
  [[nodiscard]] Message* find_exactly(const envelope& key, Predicate wanted) noexcept {
    return table_.find(key, wanted);
  }

  void remove(Message& message) noexcept {
    table_.remove(message);
    if (last_refused_ == &message) last_refused_ = message.older;
    (message.older != nullptr ? message.older->newer : oldest_) = message.newer;
    (message.newer != nullptr ? message.newer->older : newest_) = message.older;
  }

 private:
  envelope_table<Message> table_;
  Message* oldest_ = nullptr;
  Message* newest_ = nullptr;
  envelope searched_for_;
  Message* last_refused_ = nullptr;  ///< That pattern accepts nothing up to here.
};

}  // namespace mpixx::detail

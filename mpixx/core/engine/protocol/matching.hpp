// Pairs messages with receives by hashing their envelopes, in the order that the standard asks.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "mpixx/comm/status.hpp"
#include "mpixx/core/base/instruments.hpp"
#include "mpixx/core/base/memory/recycler.hpp"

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
  /// The hash's high bits are the well-mixed ones.
  [[nodiscard]] std::uint64_t hash() const noexcept {
    return (word_ + (std::uint64_t{context_} << 21)) * 0x9e37'79b9'7f4a'7c15;
  }
  friend bool operator==(const envelope&, const envelope&) = default;

 private:
  std::uint64_t word_ = 0;
  std::uint32_t context_ = 0;
};

/// Keeps the items of each `key` in their order, and finds, adds and removes any in constant time.
/// `Item` also has `next` and `previous` pointers, for the circular list of its key.
template <class Item>
class envelope_table {
 public:
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }
  [[nodiscard]] std::size_t size() const noexcept { return size_.value(); }

  void insert(Item& item) {
    if (2 * keys_ > last_place_) [[unlikely]] {
      grow();
    }
    size_.add();
    Item*& oldest = oldest_[place_of(item.key)];
    if (oldest == nullptr) {
      oldest = item.next = item.previous = &item;
      ++keys_;
      return;
    }
    item.next = oldest;
    item.previous = std::exchange(oldest->previous, &item);
    item.previous->next = &item;
  }

  /// The oldest item with this key.
  [[nodiscard]] Item* find(const envelope& key) const noexcept { return oldest_[place_of(key)]; }

  /// Removes the oldest item with this key.
  Item* take(const envelope& key) noexcept {
    const std::size_t place = place_of(key);
    Item* const item = oldest_[place];
    if (item != nullptr) remove_at(place, *item);
    return item;
  }

  /// Removes an item, which must be in the table.
  void remove(Item& item) noexcept { remove_at(place_of(item.key), item); }

  template <class Action>
  void for_each(Action action) const {
    for (Item* const oldest : oldest_) {
      for (Item* each = oldest; each != nullptr;
           each = each->next != oldest ? each->next : nullptr) {
        action(*each);
      }
    }
  }

 private:
  static constexpr int first_bits = 6;

  /// Finds where the key is or would go. The table is probed linearly, and is at most half full.
  [[nodiscard]] std::size_t place_of(const envelope& key) const noexcept {
    std::size_t place = key.hash() >> shift_;
    while (oldest_[place] != nullptr && oldest_[place]->key != key) {
      place = (place + 1) & last_place_;
    }
    return place;
  }

  void remove_at(std::size_t place, Item& item) noexcept {
    size_.subtract();
    if (item.next != &item) {
      item.next->previous = item.previous;
      item.previous->next = item.next;
      if (oldest_[place] == &item) oldest_[place] = item.next;
      return;
    }
    --keys_;
    oldest_[place] = nullptr;
    if (oldest_[(place + 1) & last_place_] != nullptr) close_gap(place);
  }

  /// Moves back the keys whose probe has passed a place that is now empty.
  [[gnu::noinline]] void close_gap(std::size_t gap) noexcept {
    for (std::size_t place = gap; oldest_[place = (place + 1) & last_place_] != nullptr;) {
      const std::size_t probed = (place - (oldest_[place]->key.hash() >> shift_)) & last_place_;
      if (probed < ((place - gap) & last_place_)) continue;
      oldest_[std::exchange(gap, place)] = std::exchange(oldest_[place], nullptr);
    }
  }

  [[gnu::noinline]] void grow() {
    const auto old = std::exchange(oldest_, std::vector<Item*>(2 * oldest_.size()));
    last_place_ = oldest_.size() - 1;
    --shift_;
    for (Item* const each : old) {
      if (each != nullptr) oldest_[place_of(each->key)] = each;
    }
  }

  std::vector<Item*> oldest_ = std::vector<Item*>(std::size_t{1} << first_bits);
  std::size_t last_place_ = oldest_.size() - 1;
  int shift_ = 64 - first_bits;
  std::size_t keys_ = 0;
  tally size_;
};

/// Receives that wait for a message. `Receive` also has an `order`, which is 0 unless it is here.
template <class Receive>
class posted_receives {
 public:
  /// Any thread may ask for the size.
  [[nodiscard]] std::size_t size() const noexcept { return table_.size(); }

  template <class Action>
  void for_each(Action action) const {
    table_.for_each(action);
  }

  void post(Receive& receive) {
    table_.insert(receive);
    receive.order = ++posted_;
    wildcards_ += receive.key.has_wildcard() ? 1 : 0;
  }

  /// Removes the oldest receive that accepts this message.
  Receive* match(const envelope& message) noexcept {
    if (wildcards_ != 0) return match_among_wildcards(message);
    Receive* const found = table_.take(message);
    if (found != nullptr) found->order = 0;
    return found;
  }

  /// Removes a receive, and says whether it was posted.
  bool remove(Receive& receive) noexcept {
    if (std::exchange(receive.order, 0) == 0) return false;
    table_.remove(receive);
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

/// An unexpected message's place in one of the indexes of `unexpected_messages`.
template <class Message>
struct index_entry : recycled {
  envelope key;
  index_entry* next;
  index_entry* previous;
  Message* message;
  index_entry* sibling;  ///< The message's entry in another index.
  std::size_t index;
};

/// Messages that wait for a receive. `Message` also has `older` and `newer` pointers, for the list
/// in order of arrival, and `entries`, which starts out null.
///
/// Each form of wildcard has an index, which is filled only as searches pass messages over. So a
/// message is passed over at most once for each form, and one that is taken in its turn costs
/// nothing.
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

  [[nodiscard]] Message* oldest() const noexcept { return oldest_; }

  /// The oldest message that `pattern` accepts.
  [[nodiscard]] Message* find(const envelope& pattern) {
    if (oldest_ == nullptr) return nullptr;
    return pattern.has_wildcard() ? find_by_wildcard(pattern) : table_.find(pattern);
  }

  /// The message for which `name_of` gives `name`. Every call has the same `name_of`.
  template <class Naming>
  [[nodiscard]] Message* find_named(const envelope& name, Naming name_of) {
    return search(indexes_[0], name, name_of);
  }

  void remove(Message& message) noexcept {
    table_.remove(message);
    if (message.entries != nullptr) remove_entries(message);
    (message.older != nullptr ? message.older->newer : oldest_) = message.newer;
    (message.newer != nullptr ? message.newer->older : newest_) = message.older;
  }

 private:
  using entry = index_entry<Message>;
  struct index {
    envelope_table<entry> table;
    Message* last = nullptr;  ///< The index holds this message, and all older ones.
  };

  [[gnu::noinline]] Message* find_by_wildcard(const envelope& pattern) {
    const bool by_source = pattern.source() != any_source;
    const bool by_tag = pattern.tag() != any_tag;
    return search(indexes_[by_source ? 1
                           : by_tag  ? 2
                                     : 3],
                  pattern, [&](const Message& each) {
                    return envelope{each.key.context(), by_source ? each.key.source() : any_source,
                                    by_tag ? each.key.tag() : any_tag};
                  });
  }

  template <class Naming>
  Message* search(index& in, const envelope& wanted, Naming key_of) {
    if (const entry* const found = in.table.find(wanted)) return found->message;
    Message* each = in.last != nullptr ? in.last->newer : oldest_;
    for (; each != nullptr && key_of(*each) != wanted; each = each->newer) {
      const auto number = static_cast<std::size_t>(&in - indexes_.data());
      std::unique_ptr<entry> made{
          new entry{{}, key_of(*each), nullptr, nullptr, each, each->entries, number}};
      in.table.insert(*made);
      each->entries = made.release();
      in.last = each;
    }
    return each;
  }

  [[gnu::noinline]] void remove_entries(Message& message) noexcept {
    while (const std::unique_ptr<entry> each{message.entries}) {
      message.entries = each->sibling;
      index& in = indexes_[each->index];
      in.table.remove(*each);
      if (in.last == &message) in.last = message.older;
    }
  }

  envelope_table<Message> table_;
  Message* oldest_ = nullptr;
  Message* newest_ = nullptr;
  std::array<index, 4> indexes_;  ///< The keys are name, source, tag, and context alone.
};

}  // namespace mpixx::detail

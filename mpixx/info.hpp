// Hints, as pairs of strings.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "mpixx/detail/standard_library.hpp"

namespace mpixx {

/// Keys and their values, in the order in which the keys were first set. A copy is independent.
class MPIXX_ENTRY_CLASS info {
 public:
  /// A key and its value.
  using entry = std::pair<std::string, std::string>;

  /// The greatest length of a key, in characters.
  static constexpr std::size_t longest_key = 255;
  /// The greatest length of a value, in characters.
  static constexpr std::size_t longest_value = 1023;

  /// Visits the entries in order. Any change of the `info` invalidates it.
  class iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = entry;
    using difference_type = std::ptrdiff_t;

    iterator() = default;
    iterator(const info& owner, std::size_t position) noexcept
        : owner_{&owner}, position_{position} {}

    const entry& operator*() const noexcept { return owner_->entry_at(position_); }
    const entry* operator->() const noexcept { return &**this; }
    iterator& operator++() noexcept {
      ++position_;
      return *this;
    }
    iterator operator++(int) noexcept { return {*owner_, position_++}; }
    friend bool operator==(const iterator&, const iterator&) = default;

   private:
    const info* owner_ = nullptr;
    std::size_t position_ = 0;
  };

  info() noexcept;
  info(std::initializer_list<entry> entries);
  info(const info& other);
  info(info&& other) noexcept;
  info& operator=(info other) noexcept;
  ~info();

  /// Describes how a process was started, as MPI_Info_create_env does: its command, arguments and
  /// machine.
  static info of_process(std::span<const std::string> command_line);
  /// Describes how this process was started.
  static info of_process();

  /// Adds a key, or replaces its value.
  void set(std::string_view key, std::string_view value);
  /// Sets every key of `other`.
  void merge(const info& other);
  /// Gives a key's value, if it is set. The view is valid until the next change.
  [[nodiscard]] std::optional<std::string_view> get(std::string_view key) const;
  /// Removes a key, which must be set.
  void erase(std::string_view key);
  /// Gives the key at a position from 0 to `size() - 1`.
  [[nodiscard]] const std::string& key_at(int position) const;

  /// An `info` is a range of its entries.
  [[nodiscard]] std::size_t size() const noexcept;
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }
  [[nodiscard]] iterator begin() const noexcept { return {*this, 0}; }
  [[nodiscard]] iterator end() const noexcept { return {*this, size()}; }

  friend bool operator==(const info& left, const info& right);

 private:
  struct table;

  [[nodiscard]] const entry& entry_at(std::size_t position) const noexcept;

  std::unique_ptr<table> table_;  ///< Null until a key is set.
};

}  // namespace mpixx

// Hints, as pairs of strings.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mpixx {

/// Keys and their values, in the order in which the keys were first set. A copy is independent.
class info {
 public:
  using entry = std::pair<std::string, std::string>;

  static constexpr std::size_t longest_key = 255;
  static constexpr std::size_t longest_value = 1023;

  info() = default;
  info(std::initializer_list<entry> entries);

  /// What the standard says of how a process was started: its command, arguments and machine.
  static info of_process(const std::vector<std::string>& command_line);
  /// The same, for this process's own command line.
  static info of_process();

  void set(std::string_view key, std::string_view value);
  /// Sets every key of `other`.
  void merge(const info& other);
  /// The view is valid until the next change.
  [[nodiscard]] std::optional<std::string_view> get(std::string_view key) const;
  /// The key must be set.
  void erase(std::string_view key);
  [[nodiscard]] const std::string& key_at(int position) const;

  [[nodiscard]] std::size_t size() const noexcept { return entries_.size(); }
  [[nodiscard]] bool empty() const noexcept { return entries_.empty(); }
  [[nodiscard]] auto begin() const noexcept { return entries_.begin(); }
  [[nodiscard]] auto end() const noexcept { return entries_.end(); }

  friend bool operator==(const info&, const info&) = default;

 private:
  std::vector<entry> entries_;
};

}  // namespace mpixx

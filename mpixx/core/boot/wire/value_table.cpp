// Packs and searches the table of published values.
#include "mpixx/core/boot/wire/value_table.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace mpixx::detail {
namespace {

using number = std::uint32_t;

void add_number(std::string& bytes, std::size_t value) {
  const auto narrow = static_cast<number>(value);
  bytes.append(reinterpret_cast<const char*>(&narrow), sizeof narrow);
}

/// Removes this many bytes from the front, or as many as there are.
std::string_view take(std::string_view& bytes, std::size_t count) noexcept {
  const std::string_view front{bytes.data(), std::min(count, bytes.size())};
  bytes.remove_prefix(front.size());
  return front;
}

number take_number(std::string_view& bytes) noexcept {
  number value = 0;
  const std::string_view front = take(bytes, sizeof value);
  if (front.size() == sizeof value) std::memcpy(&value, front.data(), sizeof value);
  return value;
}

}  // namespace

void add_to_entry(std::string& entry, std::string_view key, std::string_view value) {
  for (const std::string_view each : {key, value}) {
    add_number(entry, each.size());
    entry += each;
  }
}

std::string make_value_table(std::span<const std::string> entries) {
  std::string table;
  std::size_t offset = (entries.size() + 1) * sizeof(number);
  for (const std::string& entry : entries) {
    add_number(table, offset);
    offset += entry.size();
  }
  add_number(table, offset);
  for (const std::string& entry : entries) table += entry;
  return table;
}

std::optional<std::string_view> find_in_table(std::string_view table, int rank,
                                              std::string_view key) noexcept {
  std::string_view offsets = table;
  take(offsets, rank * sizeof(number));
  const number first = take_number(offsets);
  std::string_view entry = take(table, take_number(offsets));
  take(entry, first);
  std::optional<std::string_view> latest;
  while (!entry.empty()) {
    const std::string_view name = take(entry, take_number(entry));
    const std::string_view value = take(entry, take_number(entry));
    if (name == key) latest = value;
  }
  return latest;
}

}  // namespace mpixx::detail

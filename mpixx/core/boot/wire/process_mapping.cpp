// Reads and writes PMI_process_mapping, in which a launcher says which ranks share a machine.
#include "mpixx/core/boot/wire/process_mapping.hpp"

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/boot/wire/protocol.hpp"

namespace mpixx::detail {
namespace {

/// Expands a mapping into each rank's machine. Work is bounded by the job's size, whatever counts
/// the text holds.
class mapping_reader {
 public:
  mapping_reader(std::string_view mapping, std::size_t size)
      : whole_{mapping}, rest_{mapping}, size_{size} {}

  std::vector<int> machines() && {
    expect("(vector");
    while (accept(",")) read_item();
    expect(")");
    if (machines_.empty() || !rest_.empty()) refuse();
    repeat_from(0, size_);
    return std::move(machines_);
  }

 private:
  void read_item() {
    if (!accept("[")) return read_block();
    const std::size_t first = machines_.size();
    read_block();
    while (accept(",")) read_block();
    expect("]x");
    repeat_from(first, read_number());
  }

  void read_block() {
    if (!accept("(")) return place(read_number(), 1, 1);
    const std::size_t first = read_number();
    expect(",");
    const std::size_t machines = read_number();
    expect(",");
    const std::size_t ranks_on_each = read_number();
    expect(")");
    place(first, machines, ranks_on_each);
  }

  void place(std::size_t first, std::size_t machines, std::size_t ranks_on_each) {
    const std::size_t count = std::min(machines * ranks_on_each, size_ - machines_.size());
    for (std::size_t i = 0; i < count; ++i) {
      machines_.push_back(static_cast<int>(first + (i / ranks_on_each)));
    }
  }

  /// Makes the places from `first` on occur `times` times in all.
  void repeat_from(std::size_t first, std::size_t times) {
    const std::size_t period = machines_.size() - first;
    const std::size_t end = std::min(first + (period * times), size_);
    while (machines_.size() < end) machines_.push_back(machines_[machines_.size() - period]);
  }

  std::size_t read_number() {
    while (accept(" ")) {
    }
    std::uint32_t value = 0;
    const auto [end, problem] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (problem != std::errc{}) refuse();
    rest_ = {end, rest_.end()};
    return value;
  }

  bool accept(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse();
  }

  [[noreturn]] void refuse() const {
    fail(errc::other, "the launcher's PMI_process_mapping {:.200?} is malformed at character {}",
         whole_, whole_.size() - rest_.size() + 1);
  }

  std::string_view whole_;
  std::string_view rest_;
  std::size_t size_;
  std::vector<int> machines_;
};

}  // namespace

std::vector<int> machines_in(std::string_view mapping, int size) {
  return mapping_reader{mapping, static_cast<std::size_t>(size)}.machines();
}

std::vector<int> ranks_beside(int rank, int size, std::string_view mapping) {
  const std::vector<int> machines = machines_in(mapping, size);
  std::vector<int> ranks;
  for (int other = 0; other < size; ++other) {
    if (machines[other] == machines[rank]) ranks.push_back(other);
  }
  return ranks;
}

std::string process_mapping_of(std::span<const int> machines) {
  const auto run_at = [&](std::size_t first) {
    std::size_t end = first;
    while (end < machines.size() && machines[end] == machines[first]) ++end;
    return end - first;
  };
  std::string mapping = "(vector";
  // A mapping repeats, so it may stop where the rest is its start again.
  for (std::size_t rank = 0; rank < machines.size();) {
    const int first = machines[rank];
    const std::size_t each = run_at(rank);
    int count = 0;
    for (; run_at(rank) == each && machines[rank] == first + count; rank += each) ++count;
    mapping += text(",({},{},{})", first, count, each);
    if (mapping.size() > longest_pmi_line - 1024) return {};
    if (std::equal(machines.begin() + rank, machines.end(), machines.begin())) break;
  }
  return mapping + ')';
}

}  // namespace mpixx::detail

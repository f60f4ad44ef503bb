// Charges each access and each message to a rank's clock.
#include "test/collective/cost_model.hpp"

#include <algorithm>

namespace mpixx::test {
namespace {

constexpr std::size_t line_bytes = 64;
constexpr double overlapping_lines = 10;
// All times are in nanoseconds.
constexpr double line_is_busy = 15;
constexpr double message_overhead = 40;
constexpr double across_packages = 220;
constexpr double across_network = 1500;
constexpr double link_per_message = 50;
constexpr double link_per_byte = 0.04;

template <class Action>
void for_lines(const void* address, std::size_t bytes, Action action) {
  const auto start = reinterpret_cast<std::uintptr_t>(address);
  for (auto each = start / line_bytes; bytes != 0 && each * line_bytes < start + bytes; ++each) {
    action(each, each == start / line_bytes ? 1 : 1 / overlapping_lines);
  }
}

}  // namespace

cost_model::cost_model(std::span<const detail::collective::location> locations, std::size_t ranks)
    : locations_{locations.begin(), locations.end()}, clocks_(ranks) {
  locations_.resize(ranks);
}

double cost_model::latency(int one, int other) const {
  const auto& [host, place] = locations_[one];
  const auto& [other_host, other_place] = locations_[other];
  if (host != other_host) return across_network;
  if (place.package != other_place.package) return across_packages;
  if (place.numa_domain != other_place.numa_domain) return 120;
  if (place.cache != other_place.cache) return 90;
  return one == other ? 2 : 25;
}

void cost_model::read(int rank, const void* address, std::size_t bytes) {
  for_lines(address, bytes, [&](std::uintptr_t number, double share) {
    line& found = lines_[number];
    if (found.writers == 0 || found.writer == rank ||
        std::ranges::count(found.readers, rank) != 0) {
      return;
    }
    const double served = found.written_at + line_is_busy * std::ssize(found.readers);
    clocks_[rank] = std::max(clocks_[rank], served) + share * latency(rank, found.writer);
    if (latency(rank, found.writer) == across_packages) counted_.between_packages += line_bytes;
    found.readers.push_back(rank);
    counted_.most_readers = std::max(counted_.most_readers, found.readers.size());
  });
}

void cost_model::write(int rank, const void* address, std::size_t bytes, std::uint32_t round) {
  for_lines(address, bytes, [&](std::uintptr_t number, double share) {
    line& found = lines_[number];
    double farthest = latency(rank, found.writers == 0 ? rank : found.writer);
    for (const int reader : found.readers) farthest = std::max(farthest, latency(rank, reader));
    clocks_[rank] += share * farthest;
    const bool is_contended = found.writers != 0 && found.round == round;
    const std::size_t writers = !is_contended ? 1 : found.writers + (found.writer != rank ? 1 : 0);
    found = {rank, round, writers, clocks_[rank], {}};
    counted_.most_writers = std::max(counted_.most_writers, writers);
  });
}

double cost_model::send(int from, int to, std::size_t bytes) {
  const double first = latency(from, to);
  const auto length = static_cast<double>(bytes);
  clocks_[from] += message_overhead;
  if (first == across_packages) counted_.between_packages += bytes;
  if (first != across_network) {
    // The sender takes the lines of a queue from the receiver, which then reads them.
    const double copying = first * length / line_bytes / overlapping_lines;
    clocks_[from] += copying;
    return clocks_[from] + first + copying;
  }
  counted_.between_hosts += bytes;
  ++counted_.crossings;
  link_time_[locations_[from].host] += link_per_message + length * link_per_byte;
  return clocks_[from] + first + length * link_per_byte;
}

void cost_model::receive(int rank, double arrival) {
  clocks_[rank] = std::max(clocks_[rank], arrival) + message_overhead;
}

costs cost_model::total() const {
  costs all = counted_;
  all.nanoseconds = std::ranges::max(clocks_);
  for (const auto& [host, busy] : link_time_) all.nanoseconds = std::max(all.nanoseconds, busy);
  return all;
}

}  // namespace mpixx::test

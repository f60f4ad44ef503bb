// Merges the output of many ranks into one stream, so that no two ranks' lines mix.
#include "launch/output/line_merger.hpp"

#include <algorithm>
#include <utility>

namespace mpixx::launch {

line_merger::line_merger(std::function<std::string(int rank)> label_of,
                         std::function<void(std::string_view)> write)
    : label_of_{std::move(label_of)}, write_{std::move(write)} {}

void line_merger::add(int rank, std::string_view bytes, clock::time_point now) {
  source& from = sources_[rank];
  if (from.bytes.empty()) from.since = now;
  if (const std::size_t newline = bytes.rfind('\n'); newline != std::string_view::npos) {
    from.whole = from.bytes.size() + newline + 1;
  }
  from.bytes += bytes;
  held_ += bytes.size();
  release_lines(rank, now);
  if (open_line_ == rank) release_rest(rank, now);
  if (held_ > most_held) release_due(now);
}

void line_merger::end(int rank, clock::time_point now) {
  sources_[rank].ended = true;
  release_rest(rank, now);
  if (open_line_ == rank && holds_bytes()) release_due(now);
}

void line_merger::release_due(clock::time_point now) {
  // Whole lines go first, because an unfinished one would make them wait.
  for (const auto& [rank, from] : sources_) release_lines(rank, now);
  for (const auto& [rank, from] : sources_) release_rest(rank, now);
}

void line_merger::break_line() {
  if (std::exchange(open_line_, nobody) != nobody) write_("\n");
}

bool line_merger::may_write(int rank, clock::time_point now) const {
  return open_line_ == nobody || open_line_ == rank || sources_.at(open_line_).ended ||
         now - sources_.at(rank).since >= longest_wait || held_ > most_held;
}

void line_merger::release_lines(int rank, clock::time_point now) {
  if (may_write(rank, now)) release(rank, sources_[rank].whole, now);
}

void line_merger::release_rest(int rank, clock::time_point now) {
  const source& from = sources_[rank];
  const bool due =
      open_line_ == rank || from.ended || now - from.since >= prompt_delay || held_ > most_held;
  if (due && may_write(rank, now)) release(rank, from.bytes.size(), now);
}

void line_merger::release(int rank, std::size_t count, clock::time_point now) {
  if (count == 0) return;
  source& from = sources_[rank];
  const std::string_view bytes = std::string_view{from.bytes}.substr(0, count);
  if (open_line_ != rank) break_line();
  write_(label_of_ ? with_labels(rank, bytes) : bytes);
  open_line_ = bytes.ends_with('\n') ? nobody : rank;
  held_ -= count;
  from.bytes.erase(0, count);
  from.bytes.shrink_to_fit();
  from.whole = 0;
  from.since = now;
}

std::string line_merger::with_labels(int rank, std::string_view bytes) const {
  const std::string label = label_of_(rank);
  std::string labelled;
  for (bool fresh = open_line_ != rank; !bytes.empty(); fresh = true) {
    const std::size_t length = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
    if (fresh) labelled += label;
    labelled += bytes.substr(0, length);
    bytes.remove_prefix(length);
  }
  return labelled;
}

}  // namespace mpixx::launch

// Groups deaths by their cause, and puts them into a bounded number of lines.
#include "launch/reports/death_toll.hpp"

#include <algorithm>

#include "launch/reports/reports.hpp"
#include "mpixx/core/base/fail.hpp"

namespace mpixx::launch {
namespace {

using detail::text;

constexpr std::size_t most_groups = 8;
constexpr std::string_view spawned = "in a spawned job, ";

}  // namespace

/// Gives null if there are too many causes to name another.
death_toll::group* death_toll::group_for(const std::string& fate) {
  const auto found = std::ranges::find(groups_, fate, &group::fate);
  if (found != groups_.end()) return &*found;
  return groups_.size() < most_groups ? &groups_.emplace_back(group{fate}) : nullptr;
}

void death_toll::note_deaths(std::span<const int> ranks, int status, const std::string& fate) {
  if (first_status_ == 0) first_status_ = status;
  died_ += ranks.size();
  if (group* const alike = group_for(fate)) {
    alike->ranks.insert(alike->ranks.end(), ranks.begin(), ranks.end());
    alike->count += ranks.size();
  }
}

void death_toll::add_described(std::size_t count, const std::string& line) {
  if (groups_.size() < most_groups) groups_.push_back({.fate = line, .count = count});
}

std::string death_toll::line_of(const group& alike) const {
  if (alike.ranks.empty()) return alike.fate;
  if (alike.count == 1) return text("{} {}", name_rank_(alike.ranks[0]), alike.fate);
  std::vector<int> ranks = alike.ranks;
  std::ranges::sort(ranks);
  return text("{} {}", name_ranks(ranks),
              alike.fate.starts_with("was ") ? "were" + alike.fate.substr(3) : alike.fate);
}

std::string death_toll::as_fields() const {
  std::string fields = text("processes={} died={} finished={}", processes_, died_, finished_);
  for (std::size_t index = 0; const group& each : groups_) {
    fields += text(" count{0}={1} line{0}={2}", index++, each.count, detail::to_hex(line_of(each)));
  }
  return fields;
}

void death_toll::add_spawned_job(const detail::pmi_message& fields) {
  has_spawned_ = true;
  processes_ += fields.large_number("processes");
  died_ += fields.large_number("died");
  finished_ += fields.large_number("finished");
  for (std::size_t index = 0; const auto written = fields.find(text("line{}", index)); ++index) {
    const std::string line = detail::from_hex(*written);
    add_described(fields.large_number(text("count{}", index)),
                  line.starts_with(spawned) ? line : text("{}{}", spawned, line));
  }
}

void death_toll::add_lost_job(std::size_t ranks) {
  has_spawned_ = true;
  processes_ += ranks;
  died_ += ranks;
  add_described(ranks, text("{}{} lost with its mpiexec", spawned,
                            ranks == 1 ? "the only rank was" : text("all {} ranks were", ranks)));
}

std::string death_toll::first_cause() const {
  return groups_.empty() ? "" : line_of(groups_.front());
}

std::string death_toll::report(const std::string& prefix) const {
  if (died_ == 0) return "";
  std::string lines;
  std::size_t unnamed = died_;
  for (const group& each : groups_) {
    lines += text("{}{}\n", prefix, line_of(each));
    unnamed -= each.count;
  }
  if (unnamed != 0) lines += text("{}and {} more died\n", prefix, unnamed);
  const std::string rest = finished_ == 0                    ? "none"
                           : died_ + finished_ == processes_ ? text("the other {}", finished_)
                                                             : text("only {}", finished_);
  return lines + text("{}{} of {} {} died, and {} finished\n", prefix, died_, processes_,
                      has_spawned_ ? "processes" : "ranks", rest);
}

}  // namespace mpixx::launch

// Groups ranks by what they say, and finds a cycle of waits.
#include "launch/reports/reports.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <ranges>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"

namespace mpixx::launch {
namespace {

using detail::text;

/// Lists of ranks by a text, in the order in which the texts first came.
class grouping {
 public:
  struct group {
    std::string said;
    std::vector<int> ranks;
  };

  void add(const std::string& said, int rank) {
    const auto [place, is_new] = places_.try_emplace(said, groups.size());
    if (is_new) groups.push_back({said, {}});
    groups[place->second].ranks.push_back(rank);
  }

  std::vector<group> groups;

 private:
  std::map<std::string, std::size_t> places_;
};

}  // namespace

std::string name_ranks(std::span<const int> ranks) {
  constexpr int most_ranges = 12;
  std::string names = ranks.size() == 1 ? "rank " : "ranks ";
  for (std::size_t first = 0, ranges = 0; first < ranks.size(); ++ranges) {
    if (ranges == most_ranges) return names + text(" and {} more", ranks.size() - first);
    std::size_t last = first;
    while (last + 1 < ranks.size() && ranks[last + 1] <= ranks[last] + 1) ++last;
    names += text("{}{}", first == 0 ? "" : ", ", ranks[first]);
    if (ranks[last] != ranks[first]) names += text("-{}", ranks[last]);
    first = last + 1;
  }
  return names;
}

namespace {

std::string describe_details(std::span<const activity> all, const std::vector<int>& ranks) {
  constexpr std::size_t most_shown = 4;
  grouping details;
  for (const int rank : ranks) details.add(all[rank].detail, rank);
  // The longest details come first, since they list the messages that almost match.
  std::ranges::stable_sort(details.groups, std::greater{},
                           [](const auto& each) { return std::ranges::count(each.said, '\n'); });
  std::string lines;
  std::size_t shown = 0;
  for (const auto& [said, alike] : details.groups | std::views::take(most_shown)) {
    const std::string who = details.groups.size() > 1 ? name_ranks(alike) + ": " : "";
    for (const std::string& line : detail::words_of(said, "\n"))
      lines += text("    {}{}\n", who, line);
    shown += alike.size();
  }
  return shown == ranks.size() ? lines : lines + text("    and {} more\n", ranks.size() - shown);
}

std::string without_numbers(const std::string& said) {
  const std::size_t place = std::min(said.rfind(" at "), said.size());
  std::string kept;
  for (const unsigned char each : said.substr(0, place)) {
    if (std::isdigit(each) == 0) kept += static_cast<char>(each);
  }
  return kept + said.substr(place);
}

}  // namespace

std::string describe_activities(std::span<const activity> ranks) {
  grouping alike;
  for (int rank = 0; const activity& each : ranks) alike.add(each.doing, rank++);
  std::string lines;
  for (const auto& [doing, members] : alike.groups) {
    lines += text("  {} {} {}\n{}", name_ranks(members), members.size() == 1 ? "is" : "are", doing,
                  describe_details(ranks, members));
  }
  return lines;
}

std::string describe_cycle(std::span<const activity> ranks) {
  // This is a depth-first search. A rank whose edges are all used, and that is off the path, is in
  // no cycle.
  std::vector<std::size_t> edges_used(ranks.size());
  std::vector<bool> on_path(ranks.size());
  std::vector<int> path;
  for (int start = 0; std::cmp_less(start, ranks.size()); ++start) {
    for (path.push_back(start); !path.empty();) {
      const int rank = path.back();
      on_path[rank] = edges_used[rank] < ranks[rank].awaited.size();
      if (!on_path[rank]) {
        path.pop_back();
        continue;
      }
      const int next = ranks[rank].awaited[edges_used[rank]++];
      if (!on_path[next]) {
        path.push_back(next);
        continue;
      }
      path.erase(path.begin(), std::ranges::find(path, next));
      std::string line = "  a cycle of waits: ";
      for (const int each : path | std::views::take(8)) line += text("rank {} -> ", each);
      if (path.size() > 8) line += text("{} more -> ", path.size() - 8);
      return line + text("rank {}\n", next);
    }
  }
  return "";
}

std::string describe_complaints(std::span<const std::pair<int, std::string>> complaints) {
  grouping alike;
  for (int index = 0; const auto& [rank, said] : complaints)
    alike.add(without_numbers(said), index++);
  std::string lines;
  for (auto& [pattern, indices] : alike.groups) {
    std::ranges::sort(indices, {}, [&](int index) { return complaints[index].first; });
    const std::string& shown = complaints[indices.front()].second;
    std::vector<int> same;
    std::vector<int> similar;
    for (const int index : indices) {
      (complaints[index].second == shown ? same : similar).push_back(complaints[index].first);
    }
    lines += text("mpixx: {}: {}\n", name_ranks(same), shown);
    if (!similar.empty()) lines += text("  likewise {}, with other numbers\n", name_ranks(similar));
  }
  return lines;
}

std::string describe_choices(std::vector<std::pair<int, std::string>> choices) {
  std::ranges::sort(choices);
  grouping alike;
  for (const auto& [rank, said] : choices) alike.add(said, rank);
  std::string lines;
  for (const auto& [said, ranks] : alike.groups) {
    lines += text("mpiexec: network of {}: {}\n", name_ranks(ranks), said);
  }
  return lines;
}

}  // namespace mpixx::launch

// Reads the values of the options that place ranks.
#include "launch/options/placement_options.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "launch/options/host_list.hpp"
#include "launch/options/text_file.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"

namespace mpixx::launch {
namespace {

using detail::fail;
using detail::words_of;
using std::string_view;
using dealing = mapping_policy::dealing;
using method = binding_policy::method;
using order = ranking_policy::order;

template <class Meaning>
struct keyword {
  string_view names;  ///< The names are separated by spaces.
  Meaning meaning;
};

template <class Meaning, std::size_t count>
std::optional<Meaning> look_up(const keyword<Meaning> (&table)[count], string_view name) {
  for (const auto& [names, meaning] : table) {
    if (std::ranges::count(detail::parts_of(names, ' '), name) != 0) return meaning;
  }
  return std::nullopt;
}

constexpr keyword<level> levels[] = {
    {"node machine board", level::host},
    {"package socket sock pkg", level::package},
    {"numa", level::numa},
    {"l3cache l3 l3dcache l3ucache cache3 cache", level::l3cache},
    {"l2cache l2 l2dcache l2ucache cache2", level::l2cache},
    {"l1cache l1 l1dcache l1ucache cache1", level::l1cache},
    {"core", level::core},
    {"hwthread hwt", level::hwthread},
};
constexpr string_view level_choices = "package, numa, l3cache, l2cache, l1cache, core or hwthread";

constexpr keyword<dealing> dealings[] = {
    {"slot", dealing::by_slot},
    {"node", dealing::by_host},
    {"span", dealing::balanced},
    {"seq", dealing::by_entry},
};

/// A spawned job is never bound, so whether it would inherit the policy does not matter.
constexpr keyword<void (*)(placement_policy&)> mapping_qualifiers[] = {
    {"oversubscribe", [](auto& policy) { policy.mapping.oversubscribes = true; }},
    {"nooversubscribe", [](auto& policy) { policy.mapping.oversubscribes = false; }},
    {"nolocal", [](auto& policy) { policy.mapping.avoids_this_machine = true; }},
    {"hwtcpus", [](auto& policy) { policy.mapping.counts_hwthreads = true; }},
    {"corecpus", [](auto& policy) { policy.mapping.counts_hwthreads = false; }},
    {"ordered", [](auto& policy) { policy.binding.how = method::ordered; }},
    {"bunch", [](auto& policy) { policy.mapping.bunches = true; }},
    {"noinherit", [](auto& /*policy*/) {}},
};

constexpr keyword<method> methods[] = {
    {"share", method::share},
    {"none cpu-list cpulist", method::none},
    {"rr", method::listed},
};

constexpr keyword<order> orders[] = {
    {"slot", order::by_slot},
    {"node", order::by_host},
    {"fill core hwthread", order::fill},
    {"span", order::span},
};

/// Splits at colons. Open MPI 4 also has commas between qualifiers, but those of a list stay.
std::vector<std::string> keywords_in(string_view value) {
  std::string lower = lower_case(value);
  for (std::size_t at = 0; at + 1 < lower.size(); ++at) {
    if (lower[at] == ',' && lower[at + 1] >= 'a' && lower[at + 1] <= 'z') lower[at] = ':';
  }
  return words_of(lower, ":");
}

bool is_number(string_view word) { return detail::parse_integer(word).has_value(); }

std::vector<int> some_numbers_in(string_view list) {
  if (list.empty()) fail(errc::arg, "a list of processors is empty");
  return numbers_in(list);
}

/// Reads `[PACKAGE:]CPUS`, or several of those between semicolons.
std::vector<cpu_list> read_slot_list(string_view slots) {
  std::vector<cpu_list> lists;
  for (const string_view each : detail::parts_of(slots, ';')) {
    const std::size_t colon = each.find(':');
    const string_view listed = each.substr(colon + 1);
    const auto cpus = listed == "*" ? std::vector<int>{} : some_numbers_in(listed);
    if (colon == string_view::npos) {
      lists.push_back({{}, cpus});
      continue;
    }
    for (const int package : some_numbers_in(each.substr(0, colon))) {
      lists.push_back({package, cpus});
    }
  }
  return lists;
}

/// A rank file leaves nothing for other options to place. Those from variables yield to it.
void check_rank_file(placement_policy& policy, const given_test& is_given) {
  mapping_policy& mapping = policy.mapping;
  if (mapping.rank_file.empty()) return;
  const bool maps = mapping.hosts != mapping_policy::dealing::by_slot ||
                    mapping.ranks_per_object + mapping.cpus_per_rank != 0 ||
                    mapping.kind != level::host;
  if ((maps && is_given("--map-by")) ||
      std::ranges::any_of(std::array{"--rank-by", "--cpu-set", "--ppn", "--no-local"}, is_given)) {
    fail(errc::arg, "a rank file places every rank, so no other option can map or rank them");
  }
  placement_policy alone;
  if (is_given("--bind-to")) {
    const binding_policy& binding = alone.binding = policy.binding;
    const bool to_cpus = binding.how == binding_policy::method::objects &&
                         binding.kind >= level::core && binding.count == 1;
    if (!to_cpus && binding.how != binding_policy::method::none) {
      fail(errc::arg, "with a rank file, ranks can be bound only to core, hwthread or none");
    }
  }
  alone.mapping.counts_hwthreads = policy.cpu_level() == level::hwthread;
  alone.mapping.stays_on_this_machine = mapping.stays_on_this_machine;
  alone.mapping.rank_file = std::move(mapping.rank_file);
  policy = std::move(alone);
}

/// `ppr` and `seq` fix each host's ranks, as `--ppn` does. Those from variables yield to it.
void check_ranks_per_host(placement_policy& policy, const given_test& is_given) {
  mapping_policy& mapping = policy.mapping;
  const bool is_sequential = mapping.hosts == mapping_policy::dealing::by_entry;
  if (!is_given("--ppn") || (mapping.ranks_per_object == 0 && !is_sequential)) return;
  if (is_given("--map-by")) {
    fail(errc::arg, "--ppn and --map-by both say how many ranks a host takes; give only one");
  }
  mapping.ranks_per_object = 0;
  if (is_sequential) mapping.hosts = mapping_policy::dealing::by_slot;
}

}  // namespace

int count_in(string_view digits, string_view what) {
  const int count = detail::parse_integer(digits).value_or(0);
  if (count < 1 || count > most_ranks) {
    fail(errc::arg, "{} is {:.40?}, but must be from 1 to {}", what, digits, most_ranks);
  }
  return count;
}

void read_mapping(placement_policy& policy, string_view value) {
  mapping_policy& mapping = policy.mapping;
  const std::vector<std::string> words = keywords_in(value);
  for (auto word = words.begin(); word != words.end(); ++word) {
    const auto ahead = std::span{word + 1, words.end()};
    if (*word == "ppr") {
      const auto kind = ahead.size() >= 2 ? look_up(levels, ahead[1]) : std::nullopt;
      if (!kind) fail(errc::arg, "--map-by is {:?}, but ppr is as in ppr:2:package", value);
      mapping.ranks_per_object = count_in(ahead[0], "the count after ppr");
      mapping.kind = *kind;
      word += 2;
    } else if (word->starts_with("pe=")) {
      mapping.cpus_per_rank = count_in(word->substr(3), "PE");
    } else if (word->starts_with("pe-list=")) {
      mapping.cpu_set = some_numbers_in(word->substr(8));
    } else if (const auto hosts = look_up(dealings, *word)) {
      mapping.hosts = *hosts;
    } else if (const auto kind = look_up(levels, *word)) {
      mapping.kind = *kind;
      if (!ahead.empty() && is_number(ahead[0])) mapping.group = count_in(*++word, "the count");
    } else if (const auto qualify = look_up(mapping_qualifiers, *word)) {
      (*qualify)(policy);
    } else {
      fail(errc::arg,
           "--map-by is {:?}, but must be slot, node, seq, ppr:COUNT:LEVEL, {}; {:?} is "
           "neither one of these nor a qualifier",
           value, level_choices, *word);
    }
  }
  // Sites set this one qualifier for every job, and mean no mapping by it.
  mapping.is_explicit |= words != std::vector<std::string>{"oversubscribe"};
}

binding_policy read_binding(string_view value) {
  std::vector<std::string> words = keywords_in(value);
  // Ranks may always share what they are bound to, and Linux can always bind.
  for (const char* always : {"overload-allowed", "overload", "if-supported"}) {
    std::erase(words, always);
  }
  const std::string name = words.empty() ? "" : words[0];
  const std::string detail = words.size() == 2 ? words[1] : "";
  binding_policy binding{.how = method::listed, .lists = {}};
  if (const auto how = look_up(methods, name); how && words.size() == 1) {
    binding.how = *how;
  } else if (name.starts_with("cpu") && detail == "ordered") {
    binding.how = method::ordered;
  } else if (name == "user" && !detail.empty()) {
    for (const string_view each : detail::parts_of(detail, ',')) {
      std::string list{each};
      std::ranges::replace(list, '+', ',');
      binding.lists.push_back(some_numbers_in(list));
    }
  } else if (name == "list" && !detail.empty()) {
    for (const int processor : numbers_in(detail)) binding.lists.push_back({processor});
  } else if (const auto kind = look_up(levels, name);
             kind && (words.size() == 1 || is_number(detail))) {
    binding = {method::objects, *kind, detail.empty() ? 1 : count_in(detail, "the count"), {}};
  } else {
    fail(errc::arg, "--bind-to is {:?}, but must be share, none, user:LIST, {}", value,
         level_choices);
  }
  return binding;
}

ranking_policy read_ranking(string_view value) {
  std::vector<std::string> words = keywords_in(value);
  if (const auto how = words.size() == 1 ? look_up(orders, words[0]) : std::nullopt) {
    return {*how, {}};
  }
  words.resize(std::max<std::size_t>(words.size(), 2));
  const auto kind = look_up(levels, words[0]);
  if (!kind || words.size() > 2 ||
      (!words[1].empty() && words[1] != "span" && words[1] != "fill")) {
    fail(errc::arg, "--rank-by is {:?}, but must be slot, node, fill, span, {}", value,
         level_choices);
  }
  return {look_up(orders, words[1]).value_or(order::cycle), kind};
}

std::vector<rank_file_entry> read_rank_lines(string_view lines, string_view origin) {
  std::map<int, rank_file_entry> entries;
  for_each_line(lines, origin, [&](string_view line) {
    const std::vector<std::string> words = words_of(line.substr(0, line.find('#')), " \t=");
    if (words.empty()) return;
    const int rank = words.size() == 5 ? detail::parse_integer(words[1]).value_or(-1) : -1;
    if (rank < 0 || lower_case(words[0]) != "rank" ||
        (lower_case(words[3]) != "slot" && lower_case(words[3]) != "slots")) {
      fail(errc::arg, "{:.80?} is not as in rank 0=HOST slot=0-3", line);
    }
    if (words[2].find_first_of(",:[") != std::string::npos) {
      fail(errc::arg, "{:.80?} is not the name of one host", words[2]);
    }
    const std::string host = words[2].starts_with('+') ? lower_case(words[2]) : words[2];
    if (!entries.try_emplace(rank, host, read_slot_list(words[4])).second) {
      fail(errc::arg, "rank {} has a line already", rank);
    }
  });
  std::vector<rank_file_entry> ranks;
  for (auto& [rank, entry] : entries) {
    if (rank != std::ssize(ranks)) break;
    ranks.push_back(std::move(entry));
  }
  if (ranks.empty() || ranks.size() != entries.size()) {
    fail(errc::arg, "{} has no line for rank {}", origin, ranks.size());
  }
  return ranks;
}

void reconcile(placement_policy& policy, const given_test& is_given) {
  check_rank_file(policy, is_given);
  check_ranks_per_host(policy, is_given);
}

}  // namespace mpixx::launch

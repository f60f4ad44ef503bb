// Maps the processes of one host to its hardware, and binds them.
#include "launch/placement/binding.hpp"

#include <sched.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "mpixx/core/base/fail.hpp"

namespace mpixx::launch {
namespace {

using detail::fail;
using method = binding_policy::method;
using objects = std::vector<processors>;

void add_to(processors& all, const processors& more) {
  all.insert(all.end(), more.begin(), more.end());
}

machine usable_part(const machine& whole, const placement_policy& policy) {
  if (policy.mapping.cpu_set.empty()) return whole;
  const cpu_list set{.package = {}, .cpus = policy.mapping.cpu_set};
  return whole.confined_to(processors_of(whole, policy.cpu_level(), {&set, 1}));
}

class host_layout {
 public:
  host_layout(const machine& whole, const placement_policy& policy, int ranks)
      : whole_{whole},
        hardware_{usable_part(whole, policy)},
        mapping_{policy.mapping},
        binding_{policy.binding},
        cpu_{policy.cpu_level()},
        seats_(ranks) {
    settle_binding();
    if (hardware_.allowed().empty() && binding_.how != method::share &&
        binding_.how != method::none) {
      fail(errc::arg, "ranks cannot be bound on a host with over {} processors", CPU_SETSIZE);
    }
    map();
    if (binding_.how == method::share) bind_to_shares();
    if (binding_.how == method::objects) bind_to_objects();
    if (binding_.how == method::listed || binding_.how == method::ordered) bind_to_lists();
    for (seat& each : seats_) {
      if (each.bound.empty() && !mapping_.cpu_set.empty()) each.bound = hardware_.allowed();
      std::ranges::sort(each.bound);
      if (const auto kind = policy.ranking.kind) {
        const processors& place = each.bound.empty() ? places_[each.object] : each.bound;
        each.object = touching(hardware_.objects(*kind), place).at(0);
      }
    }
  }

  std::vector<seat> take_seats() { return std::move(seats_); }

 private:
  void settle_binding() {
    const bool is_automatic = binding_.how == method::automatic;
    if (mapping_.cpus_per_rank != 0 && binding_.how != method::none) {
      if (!is_automatic && (binding_.how != method::objects || binding_.kind < level::core)) {
        fail(errc::arg, "with PE={}, ranks can be bound only to core, hwthread or none",
             mapping_.cpus_per_rank);
      }
      binding_ = {method::objects, cpu_, mapping_.cpus_per_rank, {}};
    } else if (is_automatic && mapping_.is_explicit && mapping_.kind != level::host) {
      const bool fit = seats_.size() <= hardware_.allowed().size();
      binding_ = {fit ? method::objects : method::none, mapping_.kind, mapping_.group, {}};
    } else if (is_automatic) {
      binding_.how = method::share;
    }
  }

  void map() {
    for (int index = 0; const processors& object : hardware_.objects(mapping_.kind)) {
      if (index++ % mapping_.group == 0) places_.emplace_back();
      add_to(places_.back(), object);
    }
    if (mapping_.ranks_per_object != 0) return map_in_blocks();
    if (places_.size() > 1) map_in_turn();
    if (mapping_.bunches) std::ranges::sort(seats_, {}, &seat::object);
  }

  void map_in_blocks() {
    const int each = mapping_.ranks_per_object;
    std::vector<int> loads(places_.size());
    for (int index = 0; seat& mapped : seats_) {
      mapped.object = index++ / each % std::ssize(places_);
      const bool must_fit = mapping_.cpus_per_rank != 0 && !mapping_.oversubscribes.value_or(false);
      if (must_fit && ++loads[mapped.object] > room_in(places_[mapped.object])) {
        fail(errc::arg, "a {} has too few CPUs for {} ranks with PE={}; --oversubscribe allows it",
             name_of(mapping_.kind), each, mapping_.cpus_per_rank);
      }
    }
  }

  /// A full object is passed over until all are full.
  void map_in_turn() {
    std::vector<int> room;
    for (const processors& place : places_) room.push_back(room_in(place));
    const int wanted = std::clamp<int>(room_in(hardware_.allowed()), 1, seats_.size());
    if (std::reduce(room.begin(), room.end()) < wanted) {
      // The ranks fit only if some reach across objects.
      places_ = {hardware_.allowed()};
      return;
    }
    std::vector<int> turns;
    for (int turn = 0, most = std::ranges::max(room); turn < most; ++turn) {
      for (int object = 0; object < std::ssize(room); ++object) {
        if (turn < room[object]) turns.push_back(object);
      }
    }
    for (std::size_t index = 0; seat& each : seats_) each.object = turns[index++ % turns.size()];
  }

  [[nodiscard]] int room_in(const processors& place) const {
    const bool takes_cpus = binding_.how == method::objects && binding_.kind >= level::core;
    const level cpu = takes_cpus && binding_.count > 1 ? binding_.kind : cpu_;
    return std::ssize(touching(hardware_.objects(cpu), place)) / (takes_cpus ? binding_.count : 1);
  }

  void bind_to_shares() {
    std::vector<std::vector<seat*>> sharers(places_.size());
    for (seat& each : seats_) sharers[each.object].push_back(&each);
    for (std::size_t object = 0; object < places_.size(); ++object) {
      share(places_[object], sharers[object]);
    }
  }

  /// The two cases that need no topology come first, since loading hwloc takes longer than a small
  /// job does.
  void share(const processors& place, const std::vector<seat*>& sharers) const {
    const std::size_t ranks = sharers.size();
    if (ranks == place.size() && seats_.size() > 1) {
      for (std::size_t rank = 0; rank < ranks; ++rank) sharers[rank]->bound.push_back(place[rank]);
      return;
    }
    const bool divisible = ranks > 1 && ranks < place.size();
    const auto cpus = divisible ? touching(hardware_.objects(cpu_), place) : std::vector<int>{};
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      processors& bound = sharers[rank]->bound;
      if (cpus.size() < ranks) {
        if (places_.size() > 1) bound = place;
        continue;
      }
      for (auto cpu = rank * cpus.size() / ranks; cpu < (rank + 1) * cpus.size() / ranks; ++cpu) {
        add_to(bound, hardware_.objects(cpu_)[cpus[cpu]]);
      }
    }
  }

  void bind_to_objects() {
    const objects& targets = hardware_.objects(binding_.kind);
    std::vector<std::vector<int>> choices;
    const auto count = std::min<std::size_t>(binding_.count, targets.size());
    for (const processors& place : places_) {
      std::vector<int>& near = choices.emplace_back(touching(targets, place));
      // A rank that needs more objects than its place has also gets those that follow.
      while (near.size() < count) near.push_back((near.back() + 1) % std::ssize(targets));
    }
    std::vector<int> loads(targets.size());
    for (seat& each : seats_) {
      std::vector<int> chosen = choices[each.object];
      std::ranges::stable_sort(chosen, {}, [&](int target) { return loads[target]; });
      chosen.resize(count);
      for (const int target : chosen) {
        ++loads[target];
        add_to(each.bound, targets[target]);
      }
    }
  }

  void bind_to_lists() {
    objects lists = binding_.lists;
    if (binding_.how == method::ordered) {
      if (mapping_.cpu_set.empty()) fail(errc::arg, "an ordered binding needs --cpu-set LIST");
      for (const int cpu : mapping_.cpu_set) lists.push_back(whole_.objects(cpu_)[cpu]);
    } else if (lists.empty()) {
      for (const int processor : hardware_.allowed()) lists.push_back({processor});
    }
    for (std::size_t index = 0; seat& each : seats_) {
      each.bound = lists[index++ % lists.size()];
      for (const int processor : each.bound) {
        if (std::ranges::binary_search(hardware_.allowed(), processor)) continue;
        fail(errc::arg, "a rank cannot be bound to processor {}: the job may use only {}",
             processor, list_of(hardware_.allowed()));
      }
    }
  }

  const machine& whole_;
  machine hardware_;
  const mapping_policy& mapping_;
  binding_policy binding_;
  level cpu_;
  objects places_;  ///< Processes are mapped to these objects, or groups of objects.
  std::vector<seat> seats_;
};

}  // namespace

std::vector<int> touching(const objects& all, const processors& place) {
  std::vector<int> found;
  for (int index = 0; index < std::ssize(all); ++index) {
    if (std::ranges::find_first_of(all[index], place) != all[index].end()) found.push_back(index);
  }
  return found;
}

int capacity_of(const machine& whole, const placement_policy& policy) {
  const mapping_policy& mapping = policy.mapping;
  const machine hardware = usable_part(whole, policy);
  if (mapping.ranks_per_object != 0) {
    return mapping.ranks_per_object * std::ssize(hardware.objects(mapping.kind));
  }
  return std::ssize(hardware.objects(policy.cpu_level())) / std::max(mapping.cpus_per_rank, 1);
}

std::vector<seat> seats_on(const machine& whole, const placement_policy& policy, int ranks) {
  return host_layout{whole, policy, ranks}.take_seats();
}

processors processors_of(const machine& hardware, level cpu, std::span<const cpu_list> lists) {
  processors all;
  for (const auto& [package, cpus] : lists) {
    const objects& places = hardware.objects(package ? level::package : level::host);
    if (package >= std::ssize(places)) {
      fail(errc::arg, "there is no package {}: the job may use {}", *package, places.size());
    }
    const processors& place = places[package.value_or(0)];
    if (cpus.empty()) add_to(all, place);
    const std::vector<int> inside = touching(hardware.objects(cpu), place);
    for (const int index : cpus) {
      if (index >= std::ssize(inside)) {
        fail(errc::arg, "there is no {} {}: the job may use {} of that {}", name_of(cpu), index,
             inside.size(), package ? "package" : "host");
      }
      add_to(all, hardware.objects(cpu)[inside[index]]);
    }
  }
  std::ranges::sort(all);
  all.erase(std::ranges::unique(all).begin(), all.end());
  return all;
}

}  // namespace mpixx::launch

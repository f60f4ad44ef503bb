// Saves and restores the parts of a checkpoint.
//
// Saving needs no agreement, which would wait for a rank that a revocation has led elsewhere. Each
// save makes a new generation, and a rank drops the older ones only after a barrier has shown that
// all ranks have the new one. So the newest generation that is whole can always be restored.
#include "mpixx/algorithms/checkpoint.hpp"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/comm/comm_state.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/native/recovery/copy_placement.hpp"

namespace mpixx::detail {
namespace {

/// What a rank tells the others when a checkpoint first meets a communicator.
struct introduction {
  std::uint64_t last_number;
  std::uint64_t host_name;  ///< This is a hash.
  std::uint32_t job;
  int machine;
  int copies;
};

/// Numbers the ranks' hosts. A job knows which of its ranks share one, but only the name tells
/// whether a rank of another job does.
std::vector<std::uint64_t> hosts_of(std::span<const introduction> ranks) {
  std::map<std::pair<std::uint32_t, int>, std::uint64_t> numbers;
  std::map<std::pair<std::uint32_t, std::uint64_t>, int> namesakes;
  std::vector<std::uint64_t> hosts;
  for (const introduction& each : ranks) {
    const auto [entry, is_new] = numbers.try_emplace({each.job, each.machine});
    if (is_new) entry->second = each.host_name + namesakes[{each.job, each.host_name}]++;
    hosts.push_back(entry->second);
  }
  return hosts;
}

/// What this rank holds of one save.
struct generation {
  std::uint64_t number;
  int savers;  ///< The size of the communicator.
  int own_rank;
  bool is_complete = false;  ///< The save has succeeded on this rank.
  std::map<int, byte_vector> parts{};
};

/// A rank's word that it holds a part.
struct holding {
  std::uint64_t number;
  int savers;
  int part;
  int holder;
  bool is_own;
  bool is_complete;
};

/// The holdings of each part of a generation.
using census = std::vector<std::vector<holding>>;

[[noreturn]] void refuse_lost_parts(const census& parts) {
  constexpr std::size_t most_named = 8;
  std::vector<std::string> lost;
  for (std::size_t part = 0; part < parts.size(); ++part) {
    if (parts[part].empty()) lost.push_back(std::to_string(part));
  }
  const std::size_t count = lost.size();
  lost.resize(std::min(count, most_named));
  fail(errc::other,
       "the checkpoint is lost: every copy of the part of rank{} {}{} has gone with a failed rank\n"
       "  keep more copies, or save again soon after each recovery",
       count > 1 ? "s" : "", join_with(lost, ", "),
       count > most_named ? text(" and {} more", count - most_named) : "");
}

/// Gives nothing if no generation is whole, and no save has succeeded on any of the holders.
census newest_whole(std::span<const holding> all) {
  std::map<std::pair<std::uint64_t, int>, census, std::greater<>> generations;
  for (const holding& each : all) {
    const auto [entry, is_new] = generations.try_emplace({each.number, each.savers}, each.savers);
    entry->second[each.part].push_back(each);
  }
  for (auto& [name, parts] : generations) {
    if (std::ranges::none_of(parts, &std::vector<holding>::empty)) return std::move(parts);
    for (const std::vector<holding>& copies : parts) {
      if (std::ranges::any_of(copies, &holding::is_complete)) refuse_lost_parts(parts);
    }
  }
  return {};
}

struct handover {
  int holder = undefined;
  int heir = undefined;
};

/// Says which of `ranks` ranks gets each part, and from whom.
std::vector<handover> share_out(const census& parts, int ranks) {
  std::vector<handover> shares(parts.size());
  std::vector<int> load(ranks);
  for (std::size_t part = 0; part < parts.size(); ++part) {
    const auto owner = std::ranges::find_if(parts[part], &holding::is_own);
    if (owner == parts[part].end()) continue;
    shares[part] = {owner->holder, owner->holder};
    ++load[owner->holder];
  }
  int newcomer = 0;
  for (std::size_t part = 0; part < parts.size(); ++part) {
    if (shares[part].heir != undefined) continue;
    while (newcomer < ranks && load[newcomer] != 0) ++newcomer;
    const int holder = std::ranges::min(parts[part], {}, [&](const holding& each) {
                         return load[each.holder];
                       }).holder;
    shares[part] = {holder, newcomer < ranks ? newcomer : holder};
    ++load[shares[part].heir];
  }
  return shares;
}

}  // namespace

struct checkpoint_store::contents {
  /// Collectively prepares for a communicator, unless the last call had the same.
  void move_to(const communicator& comm) {
    if (parent.get() == &comm.state()) return;
    parent.reset();
    ranks = private_duplicate(comm);
    const lane& engine = comm.state().engine;
    const std::vector<introduction> all = ranks.allgather(
        introduction{.last_number = last_number,
                     .host_name = std::hash<std::string>{}(processor_name()),
                     .job = engine.self().job,
                     .machine = engine.transports.processes().machine_of(engine.self().rank),
                     .copies = copies});
    for (const introduction& each : all) {
      if (each.copies != copies) {
        fail(errc::arg, "this rank's checkpoint keeps {} copies, and that of rank {} keeps {}",
             copies, &each - all.data(), each.copies);
      }
      last_number = std::max(last_number, each.last_number);
    }
    const std::vector<std::vector<int>> placed = place_copies(hosts_of(all), copies);
    keepers = placed[comm.rank()];
    kept_for.clear();
    for (int rank = 0; rank < comm.size(); ++rank) {
      if (std::ranges::count(placed[rank], comm.rank()) != 0) kept_for.push_back(rank);
    }
    parent = keeper_of(comm.state());
  }

  [[nodiscard]] std::vector<holding> holdings() const {
    std::vector<holding> found;
    for (const generation& each : generations) {
      for (const auto& [part, bytes] : each.parts) {
        found.push_back({each.number, each.savers, part, ranks.rank(), part == each.own_rank,
                         each.is_complete});
      }
    }
    return found;
  }

  int copies;
  std::uint64_t last_number = 0;
  std::deque<generation> generations{};

  // These members belong to the communicator of the last call.
  std::shared_ptr<comm_state> parent{};
  communicator ranks{};  ///< A duplicate, so that no message meets one of the program's.
  std::vector<int> keepers{};
  std::vector<int> kept_for{};
};

checkpoint_store::checkpoint_store(int copies) : contents_{new contents{copies}} {
  if (copies < 1) fail(errc::arg, "a checkpoint needs at least one copy, and not {}", copies);
}

checkpoint_store::checkpoint_store(checkpoint_store&& other) noexcept = default;
checkpoint_store& checkpoint_store::operator=(checkpoint_store&& other) noexcept = default;
checkpoint_store::~checkpoint_store() = default;

checkpoint_store::contents& checkpoint_store::held() {
  if (contents_ == nullptr) fail(errc::arg, "this checkpoint has been moved from");
  return *contents_;
}

void checkpoint_store::save(const communicator& comm, const std::function<void(writer&)>& part) {
  contents& store = held();
  byte_vector encoded;
  writer out{encoded};
  part(out);
  store.move_to(comm);
  store.generations.push_back({++store.last_number, comm.size(), comm.rank()});
  generation& newest = store.generations.back();
  const byte_vector& own = newest.parts[comm.rank()] = std::move(encoded);

  std::vector<request> sends;
  sends.reserve(store.keepers.size());
  for (const int keeper : store.keepers) sends.push_back(store.ranks.start_send(own, to{keeper}));
  for (const int rank : store.kept_for) {
    newest.parts.emplace(rank, store.ranks.receive<byte_vector>(from{rank}));
  }
  wait_all(sends);
  store.ranks.barrier();
  newest.is_complete = true;
  while (store.generations.size() > 1) store.generations.pop_front();
}

bool checkpoint_store::restore(const communicator& comm,
                               const std::function<void(int rank, reader&)>& take) {
  contents& store = held();
  store.move_to(comm);
  const census parts = newest_whole(store.ranks.allgatherv(store.holdings()));
  if (parts.empty()) return false;
  const auto own_copy = [&](int part) -> const byte_vector& {
    const auto found =
        std::ranges::find(store.generations, parts[0][0].number, &generation::number);
    return found->parts.at(part);
  };

  const std::vector<handover> shares = share_out(parts, comm.size());
  std::vector<request> sends;
  for (int part = 0; part < std::ssize(shares); ++part) {
    const auto [holder, heir] = shares[part];
    if (holder != comm.rank() || heir == holder) continue;
    sends.push_back(store.ranks.start_send(own_copy(part), to{heir}));
  }
  for (int part = 0; part < std::ssize(shares); ++part) {
    const auto [holder, heir] = shares[part];
    if (heir != comm.rank()) continue;
    const auto arrived =
        heir != holder ? store.ranks.receive<byte_vector>(from{holder}) : byte_vector{};
    decoder source{heir != holder ? arrived : own_copy(part)};
    reader in{source};
    take(part, in);
    source.expect_end();
  }
  wait_all(sends);
  return true;
}

}  // namespace mpixx::detail

// Makes communicators. Each member picks its own context ids, and an allgather tells the others.
#include "mpixx/core/constructors/constructors.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/findings.hpp"
#include "mpixx/core/constructors/comm_builder.hpp"
#include "mpixx/core/engine/lane.hpp"

namespace mpixx::detail {
namespace {

/// A call that fails leaves messages behind, and the survivors may try again with the same tag.
int tag_of(const group& members, std::size_t tag) noexcept {
  std::uint64_t hash = 0;
  for (int rank = 0; rank < members.size(); ++rank) {
    hash = (std::rotl(hash, 32) + members.member(rank).bits() + 1) * 0x9e37'79b9'7f4a'7c15;
  }
  return static_cast<int>((tag + (hash >> 32)) & 0x7fff'ffff);
}

/// Runs collectives among processes that have no communicator yet, under another's contexts.
class group_exchange {
 public:
  /// Uses the context that every process has.
  group_exchange(lane& engine, const group& members, std::string_view tag)
      : members_{engine, context_id{context_id::unparented}, members, members},
        context_{context_id::unparented},
        tag_{tag_of(members, std::hash<std::string_view>{}(tag))} {}

  /// Uses the contexts of `parent`, which can address every member but this process.
  group_exchange(const comm_state& parent, const group& members, int tag)
      : members_{parent.engine, context_id{context_id::unparented}, members, members},
        context_{parent.context.value()},
        tag_{tag_of(members, tag)} {
    members_.local.session = parent.local.session;
    members_.revoked_with = passed_on_by(parent);
    for (int rank = 0; rank < members.size(); ++rank) {
      if (rank == members.rank()) continue;
      members_.routes[rank].context = parent.routes[members.translate(rank, parent.remote)].context;
    }
  }

  std::shared_ptr<comm_state> make_communicator(info hints) {
    comm_builder builder{members_, false};
    run(builder.exchange_records(members_));
    return builder.finish(std::move(hints));
  }

  /// Exchanges bytes between the two leaders that make up this group.
  std::string exchange(std::string_view ours) {
    const int other = 1 - members_.rank;
    std::array<std::size_t, 2> sizes{ours.size(), ours.size()};
    run(collective::allgather{.receive = blocks{bytes_at(sizes.data())}, .in_place = true});
    std::string theirs(sizes[other], '\0');
    std::vector<buffer> both(2, bytes_at(ours.data(), ours.size()));
    both[other] = bytes_at(theirs.data(), theirs.size());
    run(collective::allgather{.receive = blocks{std::move(both)}, .in_place = true});
    return theirs;
  }

 private:
  void run(const collective::description& what) {
    collective::run_in_group(members_, context_, tag_, what);
  }

  comm_state members_;
  std::uint32_t context_;
  int tag_;
};

void check_tag(int tag) {
  if (tag < 0) fail(errc::tag, "invalid tag {}: it must not be negative", tag);
}

void check_tag(std::string_view tag) {
  constexpr std::size_t longest = 1023;
  if (tag.size() > longest) {
    fail(errc::arg, "the tag has {} characters, and may have {}", tag.size(), longest);
  }
}

void check_leader(std::string_view which, int leader, const group& members) {
  if (leader < 0 || leader >= members.size()) {
    fail(errc::rank, "invalid {} leader {}: there are {} ranks", which, leader, members.size());
  }
}

void check_subgroup(const comm_state& parent, const group& members) {
  for (int rank = 0; rank < members.size(); ++rank) {
    if (members.translate(rank, parent.local) == undefined) {
      fail(errc::group, "rank {} of the group is no member of the communicator", rank);
    }
  }
}

void check_disjoint(const group& local, const group& remote) {
  if (const group both = local & remote; !both.empty()) {
    fail(errc::comm, "an intercommunicator's groups must be disjoint, but local rank {} is in both",
         both.translate(0, local));
  }
}

group leaders(process_id one, process_id other) {
  if (one == other) fail(errc::rank, "the remote leader is the local leader itself");
  return listed_group({std::min(one, other), std::max(one, other)});
}

}  // namespace

void check_intra(const comm_state& comm) {
  if (comm.is_inter()) fail(errc::comm, "this call needs an intracommunicator");
}

std::shared_ptr<comm_state> join_groups(const two_groups& groups, info hints) {
  // The other group would not hear of the local one's revocation, so that is not passed on.
  comm_builder builder{groups.local, true, nullptr};
  auto [ours, theirs] = groups.share(builder.mine);
  builder.local = std::move(ours);
  builder.remote = std::move(theirs);
  auto made = builder.finish(std::move(hints));
  check_disjoint(made->local, made->remote);
  const auto of_our_job = [&](const member_record& each) {
    return each.process.job == builder.mine.process.job;
  };
  if (!std::ranges::all_of(builder.local, of_our_job) ||
      !std::ranges::all_of(builder.remote, of_our_job)) {
    groups.introduce();
  }
  return made;
}

std::shared_ptr<comm_state> duplicate(comm_state& original, info hints) {
  comm_builder builder{original, original.is_inter()};
  auto made = builder.make(original.local, original.remote, std::move(hints));
  made->topology = original.topology;
  collective::run(original, builder.exchange_records(original));
  builder.connect(*made);
  return made;
}

pending_duplicate start_duplicate(comm_state& original, info hints) {
  const auto builder = std::make_shared<comm_builder>(original, original.is_inter());
  const auto made = builder->make(original.local, original.remote, std::move(hints));
  made->topology = original.topology;
  made->is_handed_out_early = true;
  return {.made = made,
          .completion = collective::start(original, builder->exchange_records(original),
                                          [builder, made] { builder->connect(*made); })};
}

std::shared_ptr<comm_state> split_by(comm_state& parent, std::optional<std::uint64_t> color,
                                     int key) {
  comm_builder builder{parent, parent.is_inter()};
  builder.mine.joins = color ? 1 : 0;
  builder.mine.color = color.value_or(0);
  builder.mine.key = key;
  collective::run(parent, builder.exchange_records(parent));
  for (member_records* side : {&builder.local, &builder.remote}) {
    std::erase_if(
        *side, [&](const member_record& each) { return each.joins == 0 || each.color != color; });
    std::ranges::stable_sort(*side, {}, &member_record::key);
  }
  if (!color || (parent.is_inter() && builder.remote.empty())) return nullptr;
  return builder.finish();
}

std::shared_ptr<comm_state> split(comm_state& parent, int color, int key) {
  if (color == undefined) return split_by(parent, std::nullopt, key);
  if (color < 0) tolerate("the color is {}, but must be 0 or more, or MPI_UNDEFINED", color);
  return split_by(parent, color, key);
}

std::shared_ptr<comm_state> create(comm_state& parent, const group& members) {
  check_subgroup(parent, members);
  if (members.rank() == undefined) return split_by(parent, std::nullopt, 0);
  auto made = split_by(parent, parent.is_inter() ? 0 : members.member(0).bits(), members.rank());
  if (made && made->local != members) {
    fail(errc::group,
         "the members of a group of {} did not all pass that group\n"
         "  ranks may pass different groups only if those are disjoint",
         members.size());
  }
  return made;
}

std::shared_ptr<comm_state> create_group(comm_state& parent, const group& members, int tag) {
  check_intra(parent);
  check_tag(tag);
  check_subgroup(parent, members);
  if (members.rank() == undefined) return nullptr;
  return group_exchange{parent, members, tag}.make_communicator({});
}

std::shared_ptr<comm_state> create_from_group(lane& engine, const group& members,
                                              std::string_view tag, info hints) {
  check_tag(tag);
  if (members.rank() == undefined) return nullptr;
  return group_exchange{engine, members, tag}.make_communicator(std::move(hints));
}

std::shared_ptr<comm_state> create_inter(comm_state& local, int local_leader, comm_state* bridge,
                                         int remote_leader, int tag) {
  check_intra(local);
  check_leader("local", local_leader, local.local);
  if (tag == any_tag && local.rank == local_leader) {
    tolerate("the tag is MPI_ANY_TAG");
    tag = largest_tag;
  }
  return join_groups({local, local_leader, [&](std::string_view ours) {
                        if (bridge == nullptr)
                          fail(errc::comm, "the leader's peer communicator is MPI_COMM_NULL");
                        check_tag(tag);
                        check_leader("remote", remote_leader, bridge->remote);
                        const group pair =
                            leaders(local.engine.self(), bridge->remote.member(remote_leader));
                        return group_exchange{*bridge, pair, tag}.exchange(ours);
                      }});
}

std::shared_ptr<comm_state> create_inter_from_groups(lane& engine, const group& local,
                                                     int local_leader, const group& remote,
                                                     int remote_leader, std::string_view tag,
                                                     info hints) {
  if (local.empty() || remote.empty()) return nullptr;
  if (local.rank() == undefined) fail(errc::group, "this process is not in the local group");
  check_leader("local", local_leader, local);
  check_leader("remote", remote_leader, remote);
  check_disjoint(local, remote);
  const auto swap = [&](std::string_view members) {
    return group_exchange{engine, leaders(engine.self(), remote.member(remote_leader)), tag}
        .exchange(members);
  };
  std::shared_ptr<comm_state> ours;
  try {
    ours = create_from_group(engine, local, tag);
  } catch (const process_failure&) {
    comm_state unmade{engine, context_id{context_id::unparented}, local, local};
    two_groups{unmade, local_leader, swap}.give_up();
    throw;
  }
  return join_groups({*ours, local_leader, swap}, std::move(hints));
}

std::shared_ptr<comm_state> merge(comm_state& inter, bool high) {
  if (!inter.is_inter()) fail(errc::comm, "only an intercommunicator can be merged");
  comm_builder builder{inter, false};
  builder.mine.color = high ? 1 : 0;
  collective::run(inter, builder.exchange_records(inter));
  for (const member_records* side : {&builder.local, &builder.remote}) {
    if (std::ranges::adjacent_find(*side, std::not_equal_to{}, &member_record::color) !=
        side->end()) {
      fail(errc::not_same, "the ranks of one group disagree on whether it comes last");
    }
  }
  const auto order = [](const member_records& side) {
    return std::pair{side[0].color, side[0].process};
  };
  if (order(builder.remote) < order(builder.local)) std::swap(builder.local, builder.remote);
  builder.local.insert(builder.local.end(), builder.remote.begin(), builder.remote.end());
  builder.remote.clear();
  return builder.finish();
}

}  // namespace mpixx::detail

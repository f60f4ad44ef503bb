// Makes, sends and compares the summaries of collective calls.
#include "mpixx/core/debug/collective_check.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <deque>
#include <type_traits>
#include <unordered_map>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/datatype/type_label.hpp"
#include "mpixx/core/debug/calls.hpp"
#include "mpixx/core/debug/wait_report.hpp"

namespace mpixx::detail::collective {
namespace {

constexpr std::int64_t varies = -1;
constexpr std::uint8_t users_operation = 0xff;
/// A rank of an intercommunicator that passes MPI_PROC_NULL knows only the kind of the call.
constexpr std::int32_t unknown_root = -1;

/// The arguments that must match in every rank's call. They travel in one short packet.
struct call_summary {
  bool operator==(const call_summary& other) const noexcept {
    return std::memcmp(this, &other, sizeof other) == 0;
  }
  [[nodiscard]] std::string_view call() const noexcept {
    return name[0] == '\0' ? "a collective of the C++ interface" : name.data();
  }
  [[nodiscard]] std::string_view operation_name() const noexcept {
    return operation == users_operation ? "an operation of the program's"
                                        : name_of(static_cast<predefined_reduction>(operation));
  }
  [[nodiscard]] std::string data_name() const {
    if (bytes == varies) return type.name();
    return text("{} bytes{}", bytes, type.first != 0 ? " of " + type.name() : "");
  }

  std::int64_t bytes = varies;
  std::int32_t root = 0;
  type_label type;
  std::uint8_t kind = 0;  ///< Encodes both the collective and its form.
  std::uint8_t operation = 0;
  std::array<char, 30> name{};
};
static_assert(std::has_unique_object_representations_v<call_summary>);

/// A summary's first two words go in the header, so that the packet is one cache line of a ring.
struct summary_packet {
  std::uint64_t word;
  std::uint64_t size;
  std::array<std::byte, 32> fields;
};

/// Fills in a summary from the buffers of a call, and checks this rank's own block.
class summary_builder {
 public:
  explicit summary_builder(const comm_state& comm) : rank_{comm.rank} {}

  /// On an intercommunicator, blocks may have different sizes in each direction.
  template <class Description>
  void between_groups(const Description& what) {
    if constexpr (std::is_same_v<Description, broadcast>) {
      add(what.data, true);
    } else if constexpr (std::is_same_v<Description, reduce>) {
      add(what.root == this_root ? what.receive : what.send, true);
    } else if constexpr (requires { what.operation; }) {
      add(what.send, true);
    }
  }

  void operator()(const broadcast& what) { add(what.data, true); }
  void operator()(const gather& what) { rooted(what, what.send, what.receive); }
  void operator()(const scatter& what) { rooted(what, what.receive, what.send); }
  void operator()(const allgather& what) {
    if (!what.in_place) compare(what.send, what.receive[rank_]);
    add(what.receive[0], true);
  }
  void operator()(const alltoall& what) {
    if (!what.in_place) compare(what.send[rank_], what.receive[rank_]);
    if (what.receive.equal()) add(what.receive[0], true);
  }
  void operator()(const reduce_scatter& what) { add(what.send, true); }
  template <class Description>
  void operator()(const Description& what) {
    if constexpr (requires { what.operation; }) add(what.in_place ? what.receive : what.send, true);
  }

  call_summary made;

 private:
  template <class Description>
  void rooted(const Description& what, const buffer& own, const blocks& roots) {
    const bool is_root = what.root == rank_;
    if (is_root && !what.in_place) compare(own, roots[rank_]);
    add(is_root ? roots[rank_] : own, !what.varying);
  }

  void add(const buffer& data, bool same_size) {
    made.type = type_label::of(*data.type, data.size);
    if (same_size) made.bytes = static_cast<std::int64_t>(data.size);
    // Blocks of different sizes have different labels, unless they are of one type.
    if (!same_size && made.type.hash % 2 != 0) made.type = {};
  }

  static void compare(const buffer& one, const buffer& other) {
    const call_summary left{static_cast<std::int64_t>(one.size), 0,
                            type_label::of(*one.type, one.size)};
    const call_summary right{static_cast<std::int64_t>(other.size), 0,
                             type_label::of(*other.type, other.size)};
    if (left.bytes != right.bytes || !left.type.agrees_with(right.type)) {
      report_finding(check_kind::types, text("type signatures differ: this rank's own block is {} "
                                             "on one side, and {} on the other",
                                             left.data_name(), right.data_name()));
    }
  }

  int rank_;
};

call_summary summary_of(const comm_state& comm, const description& what, std::uint8_t form) {
  summary_builder reader{comm};
  call_summary& made = reader.made;
  std::visit(
      [&](const auto& call) {
        comm.is_inter() ? reader.between_groups(call) : reader(call);
        if constexpr (requires { call.root; }) {
          made.root = call.root == this_root   ? comm.rank
                      : call.root == proc_null ? unknown_root
                                               : call.root;
        }
        if constexpr (requires { call.operation; }) {
          const auto known = call.operation.as_predefined();
          made.operation = known ? static_cast<std::uint8_t>(*known) : users_operation;
        }
        if constexpr (requires { call.exclusive; }) form += call.exclusive ? 4 : 0;
        if constexpr (requires { call.varying; }) form += call.varying ? 4 : 0;
      },
      what);
  made.kind = static_cast<std::uint8_t>(what.index() << 3 | form);
  if (const inspected_call* const call = inspected_call::current()) {
    std::string_view{call->name}.copy(made.name.data(), made.name.size() - 1);
  }
  return made;
}

/// Describes how two ranks' calls differ, or returns an empty string if they match.
std::string difference(const call_summary& ours, const call_summary& theirs) {
  // MPI_Win_fence and MPI_Win_free are both barriers, so only their names tell them apart.
  const auto frees = [](const call_summary& each) { return each.call() == "MPI_Win_free"; };
  const auto fences = [](const call_summary& each) { return each.call() == "MPI_Win_fence"; };
  if (ours.kind != theirs.kind || (frees(ours) && fences(theirs)) ||
      (fences(ours) && frees(theirs))) {
    return text("calls {}, where this rank calls {}", theirs.call(), ours.call());
  }
  if (ours.root == unknown_root || theirs.root == unknown_root) return "";
  const auto with = [&](const auto& their_value, const auto& our_value) {
    return text("calls {} with {}, and this rank with {}", theirs.call(), their_value, our_value);
  };
  if (ours.root != theirs.root)
    return with(text("root {}", theirs.root), text("root {}", ours.root));
  if (ours.operation != theirs.operation)
    return with(theirs.operation_name(), ours.operation_name());
  if ((ours.bytes != theirs.bytes && ours.bytes != varies && theirs.bytes != varies) ||
      !ours.type.agrees_with(theirs.type)) {
    return with(theirs.data_name(), ours.data_name());
  }
  return "";
}

/// The summaries of one communicator that wait for their counterparts. All are from the same rank.
struct backlog {
  struct entry {
    call_summary summary;
    const void* caller;
  };
  std::deque<entry> entries;
  bool is_ours = false;
  bool is_out_of_step = false;  ///< The kinds of two calls have differed, so later ones would too.
  int neighbor = 0;             ///< The world rank that sends its summaries to this rank.
};

std::unordered_map<std::uint32_t, backlog>& backlogs() {
  static auto* const never_destroyed = new std::unordered_map<std::uint32_t, backlog>;
  return *never_destroyed;
}

void disagree(std::uint32_t context, int neighbor, std::string_view how, const void* caller) {
  report_finding(check_kind::collectives,
                 text("collective calls disagree on {}: rank {} {}", describe_communicator(context),
                      neighbor, how),
                 caller);
}

backlog& backlog_of(std::uint32_t context) {
  static constinit std::pair<std::uint32_t, backlog*> last_used{};
  if (last_used.second != nullptr && last_used.first == context) return *last_used.second;
  last_used = {};
  // The empty backlogs of freed communicators must not pile up.
  if (backlogs().size() % 256 == 255 && !backlogs().contains(context)) {
    std::erase_if(backlogs(), [](const auto& each) {
      return each.second.entries.empty() && !each.second.is_out_of_step;
    });
  }
  last_used = {context, &backlogs()[context]};
  return *last_used.second;
}

/// Compares a summary with its counterpart, or queues it. `neighbor` is ignored if `is_ours`.
void pair_up(std::uint32_t context, const backlog::entry& next, bool is_ours, int neighbor) {
  backlog& waiting = backlog_of(context);
  if (waiting.is_out_of_step) return;
  if (!is_ours) waiting.neighbor = neighbor;
  if (waiting.entries.empty() || waiting.is_ours == is_ours) {
    waiting.is_ours = is_ours;
    waiting.entries.push_back(next);
    return;
  }
  const backlog::entry& ours = is_ours ? next : waiting.entries.front();
  const backlog::entry& theirs = is_ours ? waiting.entries.front() : next;
  if (ours.summary != theirs.summary) [[unlikely]] {
    const std::string how = difference(ours.summary, theirs.summary);
    if (!how.empty()) disagree(context, waiting.neighbor, how, ours.caller);
    waiting.is_out_of_step = ours.summary.kind != theirs.summary.kind;
  }
  waiting.entries.pop_front();
}

}  // namespace

void on_call_summary(peer& from, const packet_header& header, std::span<const std::byte> fields) {
  if (!inspecting.checks) return;
  const summary_packet packet{header.word, header.size,
                              take_front<decltype(summary_packet::fields)>(fields)};
  pair_up(header.context, {std::bit_cast<call_summary>(packet), nullptr}, false,
          from.path.other().rank);
}

void check_collective_call(comm_state& comm, const description& what, std::uint8_t form) {
  if (comm.context.value() == context_id::closing) return;
  const call_summary ours = summary_of(comm, what, form);
  const int others = comm.remote.size();
  if ((others == 1 && !comm.is_inter()) || !checks_for(check_kind::collectives)) return;
  // Another job may run without the checks.
  const auto is_of_this_job = [&](int rank) {
    return comm.remote.member(rank).job == comm.engine.self().job;
  };
  const auto packet = std::bit_cast<summary_packet>(ours);
  const int shift = comm.is_inter() ? 0 : 1;
  for (int each = (comm.rank + shift) % comm.size(); each < others; each += comm.size()) {
    if (!is_of_this_job(each)) continue;
    const route& next = comm.route_to(each);
    packet_header header = header_of(packet_kind::call_summary, packet.word, packet.size);
    header.context = next.context;
    next.to->send_fields(header, packet.fields);
  }
  if (is_of_this_job((comm.rank + others - shift) % others)) {
    const inspected_call* const call = inspected_call::current();
    pair_up(comm.context.value(), {ours, call != nullptr ? call->caller : nullptr}, true, 0);
  }
  // A call through the shared buffer may never poll, and summaries must not pile up.
  if (comm.shared_buffer && comm.engine.loop.take_arrivals()) comm.engine.loop.take_arrivals();
}

void check_none_was_skipped() {
  for (const auto& [context, waiting] : backlogs()) {
    if (waiting.is_ours || waiting.is_out_of_step || waiting.entries.empty()) continue;
    disagree(context, waiting.neighbor,
             text("has called {}, and this rank ends without that",
                  waiting.entries.front().summary.call()),
             nullptr);
  }
}

}  // namespace mpixx::detail::collective

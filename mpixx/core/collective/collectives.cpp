// Gives each collective algorithm its blocking, nonblocking and persistent forms.
#include "mpixx/comm/detail/collectives.hpp"

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "mpixx/core/base/inspection.hpp"
#include "mpixx/core/collective/algorithms/algorithms.hpp"
#include "mpixx/core/collective/board.hpp"
#include "mpixx/core/collective/checks.hpp"
#include "mpixx/core/collective/lane_port.hpp"
#include "mpixx/core/collective/on_board.hpp"
#include "mpixx/core/debug/agreement.hpp"

namespace mpixx::detail::collective {
namespace {

enum class form : std::uint8_t { blocking, nonblocking, persistent, board_set_up };

/// The tag has the call's number, kind and form, so that calls that do not belong together never
/// pair up. A local half also carries its intercommunicator's calls, which are numbered separately.
/// The tag has room for the number's low 24 bits, and the rest is the channel's lap.
[[gnu::always_inline]] inline channel next_channel(comm_state& comm, const description& what,
                                                   form how) noexcept {
  static_assert(std::variant_size_v<description> <= 16);
  if (how != form::board_set_up) instruments.collectives.add();
  const std::uint64_t number =
      how == form::persistent ? comm.persistent_collectives_made++ : comm.collectives_started++;
  const std::uint32_t tag = static_cast<std::uint32_t>(number) << 7 | (comm.is_inter() ? 64U : 0U) |
                            static_cast<std::uint32_t>(how) << 4 |
                            static_cast<std::uint32_t>(what.index());
  return {.context = comm.context.value(),
          .tag = static_cast<int>(tag & 0x7fff'ffff),
          .lap = static_cast<std::uint32_t>(number >> 24)};
}

void check_if_wanted(comm_state& comm, const description& what, form how) {
  if (inspecting.checks) [[unlikely]] {
    check_agreement(comm, what, static_cast<std::uint8_t>(how));
  }
}

[[gnu::always_inline]] inline void run_to_end(comm_state& comm, const channel& way,
                                              const description& what) {
  lane_port port{comm, way, nullptr};
  try {
    perform_described(port, what).await_resume();
  } catch (...) {
    port.note_failure(std::current_exception());
    port.step_complete();
  }
  port.check();
}

/// Either every rank gets one, or none does.
[[gnu::cold]] void set_up_board(comm_state& comm) {
  comm.calls_before_board = -1;
  if (!board::suits(comm)) return;
  const auto run_by_messages = [&](const description& what) {
    run_to_end(comm, next_channel(comm, what, form::board_set_up), what);
  };
  std::uint64_t offset = comm.rank == 0 ? board::allocate(comm) : 0;
  run_by_messages(broadcast{.data = buffer::of_bytes(&offset, sizeof offset), .root = 0});
  auto attached = board::attach(comm, offset);
  bool everywhere = attached != nullptr;
  run_by_messages(allreduce{.receive = buffer::of_bytes(&everywhere, 1),
                            .operation = predefined_reduction::band,
                            .in_place = true});
  if (everywhere) comm.board = std::move(attached);
}

/// A communicator that is used for a few calls only is spared the set-up.
bool run_on_board(comm_state& comm, const description& what) {
  if (!comm.board && comm.calls_before_board < 0) return false;
  const board_use use = use_of_board(what, comm.size());
  if (use == board_use::none) return false;
  if (!comm.board && (use == board_use::always || comm.calls_before_board-- == 0))
    set_up_board(comm);
  if (!comm.board || !run_on(*comm.board, what, comm.home.transports.crowded())) return false;
  instruments.collectives.add();
  return true;
}

class pending_collective final : public operation, task {
 public:
  /// The lane is held.
  pending_collective(comm_state& comm, description what, form how, std::function<void()> then)
      : operation{&comm.home, comm.context.value()},
        comm_{comm.shared_from_this()},
        what_{std::move(what)},
        types_{types_of(what_)},
        then_{std::move(then)},
        port_{comm, next_channel(comm, what_, how), this} {
    persistent = how == form::persistent;
    active = !persistent;
  }

  void start() override {
    port_.forget_failure();
    running_ = supervise();
    complete_if_done();
  }

  void check() override { port_.check(); }
  [[nodiscard]] bool is_collective() const noexcept override { return true; }

 private:
  steps supervise() {
    try {
      co_await perform_described(port_, what_);
      if (then_ && !port_.failed()) then_();
    } catch (...) {
      port_.note_failure(std::current_exception());
    }
    // An exception may have left transfers behind.
    co_await end_of_step{port_};
  }

  void run() override {
    port_.resume();
    complete_if_done();
  }

  void complete_if_done() noexcept {
    if (!running_.done()) return;
    port_.scratch.clear();
    complete();
  }

  std::shared_ptr<comm_state> comm_;
  description what_;
  std::vector<std::shared_ptr<const type_state>> types_;
  std::function<void()> then_;
  lane_port port_;
  steps running_;
};

}  // namespace

void run(comm_state& comm, const description& what) {
  check_arguments(comm, what);
  const std::scoped_lock held{comm.home};
  check_if_wanted(comm, what, form::blocking);
  if (!run_on_board(comm, what)) run_to_end(comm, next_channel(comm, what, form::blocking), what);
}

void run_apart(comm_state& members, std::uint32_t context, int tag, const description& what) {
  const std::scoped_lock held{members.home};
  run_to_end(members, {.context = context, .tag = tag, .apart = true}, what);
}

request start(comm_state& comm, description what, std::function<void()> then) {
  check_arguments(comm, what);
  const std::scoped_lock held{comm.home};
  check_if_wanted(comm, what, form::nonblocking);
  auto pending = std::make_unique<pending_collective>(comm, std::move(what), form::nonblocking,
                                                      std::move(then));
  pending->start();
  return request{std::move(pending)};
}

request persistent(comm_state& comm, description what) {
  check_arguments(comm, what);
  const std::scoped_lock held{comm.home};
  check_if_wanted(comm, what, form::persistent);
  return request{
      std::make_unique<pending_collective>(comm, std::move(what), form::persistent, nullptr)};
}

}  // namespace mpixx::detail::collective

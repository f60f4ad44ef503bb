// Moves and reduces the bytes of collectives on nested data.
#include "mpixx/comm/detail/encoded_call.hpp"

#include <algorithm>
#include <exception>

#include "mpixx/comm/detail/nested_reductions.hpp"
#include "mpixx/comm/detail/reach.hpp"
#include "mpixx/comm/detail/staged.hpp"
#include "mpixx/core/base/fail.hpp"

namespace mpixx::detail {

struct encoded_call::division {
  std::vector<std::size_t> ends;  ///< Where each part that is sent ends.
  byte_vector arrived;
  std::vector<std::optional<byte_span>> parts;
};

encoded_call::encoded_call(pattern kind, int root, bool in_place)
    : kind{kind}, root{root}, in_place{in_place}, divided{std::make_shared<division>()} {}
encoded_call::encoded_call(encoded_call&& other) noexcept = default;
encoded_call::~encoded_call() = default;

// NOLINTNEXTLINE(readability-make-member-function-const): the division is part of the call.
void encoded_call::end_part() { divided->ends.push_back(bytes.size()); }

std::size_t encoded_call::parts() const noexcept { return divided->parts.size(); }

bool encoded_call::has_part(std::size_t index) const noexcept {
  return divided->parts[index].has_value();
}

decoder encoded_call::part(std::size_t index) const noexcept {
  return decoder{divided->parts[index].value_or(byte_span{})};
}

namespace {

/// Gives a request to await before the next call, or null at the end. See `start_stages`.
using stages = std::function<request*()>;
using duplicate_request = pending<std::shared_ptr<comm_state>>;

buffer buffer_over(byte_span bytes) { return buffer::of_bytes(bytes.data(), bytes.size()); }

bool has_root(pattern kind) {
  using enum pattern;
  return kind == broadcast || kind == gather || kind == scatter || kind == reduce;
}

bool is_among_neighbors(pattern kind) {
  return kind == pattern::neighbor_allgather || kind == pattern::neighbor_alltoall;
}

collective::role role_in(const comm_state& comm, const encoded_call& call) {
  return has_root(call.kind) ? collective::role_of(comm, call.root) : collective::role{};
}

/// Exchanges the parts' sizes, and then the parts. A reduction that comes here gathers its
/// operands, and combines them where they arrive.
class transfer {
 public:
  transfer(comm_state& comm, encoded_call& call, bool blocks_caller)
      : comm_{comm}, call_{call}, role_{role_in(comm, call)}, blocking_{blocks_caller} {
    const std::size_t parts = parts_sent(comm, call.kind, call.root);
    if (parts != 0 || call.kind == pattern::neighbor_alltoall) {
      if (call.divided->ends.size() != parts) refuse_part_count(call.divided->ends.size(), parts);
    } else {
      call.divided->ends.assign(1, call.bytes.size());
    }
    std::size_t start = 0;
    for (const std::size_t end : call.divided->ends) {
      sent_sizes_.push_back(static_cast<std::int64_t>(end - std::exchange(start, end)));
    }
    sizes_.resize(sources(), absent);
  }

  request* operator()() {
    if (step_ != 1) moving_.wait();
    switch (step_++) {
      case 0:
        exchange(comm_, blocks{size_at(sent_sizes_)}, blocks{size_at(sizes_)}, false);
        if (!blocking_) duplicate_ = duplicate_for_stage(comm_);
        return &duplicate_;
      case 1:
        return &moving_;
      case 2:
        if (!blocking_) own_comm_ = duplicate_.get();
        exchange(blocking_ ? comm_ : *own_comm_, sent_blocks(), make_room(), true);
        return &moving_;
      default:
        finish();
        return nullptr;
    }
  }

 private:
  /// The size of a part from `proc_null`, which nothing overwrites.
  static constexpr std::int64_t absent = -1;

  static buffer size_at(const std::vector<std::int64_t>& sizes) {
    return {sizes.data(), sizes.empty() ? 0 : 1, state_of(predefined::int64_t)};
  }

  [[nodiscard]] std::size_t sources() const {
    using enum pattern;
    if (call_.kind == broadcast) return role_.is_member && !role_.is_root ? 1 : 0;
    if (call_.kind == scatter) return role_.is_member ? 1 : 0;
    if (has_root(call_.kind) && !role_.is_root) return 0;
    return is_among_neighbors(call_.kind) ? sources_of(comm_).size() : ranks_addressed(comm_);
  }

  [[nodiscard]] blocks sent_blocks() const {
    std::vector<buffer> listed;
    listed.reserve(divided_.ends.size());
    for (std::size_t part = 0; part < divided_.ends.size(); ++part) {
      listed.push_back(
          buffer_over(byte_span{call_.bytes}.first(divided_.ends[part]).last(sent_sizes_[part])));
    }
    return blocks{std::move(listed)};
  }

  blocks make_room() {
    std::size_t total = 0;
    for (const std::int64_t size : sizes_) total += std::max<std::int64_t>(size, 0);
    divided_.arrived.resize(total);
    std::vector<buffer> listed;
    byte_span rest = divided_.arrived;
    for (const std::int64_t size : sizes_) {
      const byte_span part = rest.first(std::max<std::int64_t>(size, 0));
      rest = rest.subspan(part.size());
      divided_.parts.push_back(size == absent ? std::nullopt : std::optional{part});
      listed.push_back(buffer_over(part));
    }
    return listed.empty() ? blocks{} : blocks{std::move(listed)};
  }

  void exchange(comm_state& on, const blocks& sent, const blocks& room, bool varying) {
    const auto go = [&]<class What>(What what) {
      if (blocking_) return collective_forms<What>::run(on, std::move(what));
      moving_ = collective_forms<What>::start(on, std::move(what));
    };
    switch (call_.kind) {
      case pattern::broadcast:
        return go(
            collective::broadcast{.data = role_.is_root ? sent[0] : room[0], .root = call_.root});
      case pattern::scatter:
        return go(collective::scatter{.send = role_.is_root ? sent : blocks{},
                                      .receive = room[0],
                                      .root = call_.root,
                                      .varying = varying});
      case pattern::gather:
      case pattern::reduce:
        return go(collective::gather{.send = role_.is_member ? sent[0] : buffer{},
                                     .receive = room,
                                     .root = call_.root,
                                     .varying = varying});
      case pattern::allgather:
      case pattern::allreduce:
        return go(collective::allgather{.send = sent[0], .receive = room});
      case pattern::neighbor_allgather:
        return go(collective::neighbor_allgather{.send = sent[0], .receive = room});
      case pattern::neighbor_alltoall:
        return go(collective::neighbor_alltoall{.send = sent, .receive = room});
      default:
        return go(collective::alltoall{.send = sent, .receive = room});
    }
  }

  void finish() {
    if (divided_.parts.empty()) return;
    if (call_.combine) {
      const auto operand = [&](std::size_t rank) {
        return divided_.parts[rank].value_or(byte_span{});
      };
      byte_vector result{operand(0).begin(), operand(0).end()};
      for (std::size_t rank = 1; rank < divided_.parts.size(); ++rank) {
        result = call_.combine(result, operand(rank));
      }
      divided_.arrived = std::move(result);
      divided_.parts.assign(1, divided_.arrived);
    } else if (call_.in_place && call_.kind != pattern::scatter) {
      divided_.parts[own_rank(comm_)].reset();
    } else if (call_.in_place && role_.is_root) {
      divided_.parts.clear();
    }
  }

  comm_state& comm_;
  std::shared_ptr<comm_state> kept_ = keeper_of(comm_);
  encoded_call& call_;
  encoded_call::division& divided_ = *call_.divided;
  collective::role role_;
  bool blocking_;
  int step_ = 0;
  std::vector<std::int64_t> sent_sizes_;
  std::vector<std::int64_t> sizes_;
  duplicate_request duplicate_;
  std::shared_ptr<comm_state> own_comm_;
  request moving_;
};

/// Reduces in a logarithmic number of steps, with messages on a duplicate. Operands meet in the
/// order of their ranks. A rank whose function throws goes on, and tells those that depend on it.
class combination {
 public:
  combination(comm_state& comm, encoded_call& call) : call_{call} {
    const int rank = own_rank(comm);
    const int size = local_size(comm);
    const bool is_root = role_in(comm, call).is_root;
    if (call.kind == pattern::reduce || call.kind == pattern::allreduce) {
      plan_tree(rank, size);
    } else {
      plan_scan(rank, size);
    }
    if (call.kind != pattern::reduce || is_root) call.divided->parts.resize(1);
    has_result_ =
        !call.divided->parts.empty() && (call.kind != pattern::exclusive_scan || rank != 0);
    duplicate_ = duplicate_for_stage(comm);
  }

  request* operator()() {
    if (!duplicate_.ready()) return &duplicate_;
    if (comm_ == nullptr) {
      comm_ = duplicate_.get();
    } else {
      take(steps_[next_++], moving_.wait());
    }
    if (next_ != steps_.size()) {
      const step& now = steps_[next_];
      moving_ = start_unsized_exchange(*comm_, buffer_over(call_.bytes), now.to,
                                       failure_ ? failed_tag : 0, got_, now.from, any_tag);
      return &moving_;
    }
    if (failure_) std::rethrow_exception(failure_);
    if (has_result_) divided_.parts[0] = call_.bytes;
    return nullptr;
  }

 private:
  static constexpr int failed_tag = 1;

  /// What a message is to the value that a rank has so far.
  enum class use : std::uint8_t { right_operand, left_operand, replacement };
  struct step {
    int to = proc_null;
    int from = proc_null;
    use as = use::replacement;
  };

  /// A binomial tree leads to rank 0. The result goes on to the root, or back down the tree.
  void plan_tree(int rank, int size) {
    for (std::int64_t distance = 1; distance < size; distance *= 2) {
      const auto other = static_cast<int>(rank ^ distance);
      if (other < rank) {
        steps_.push_back({.to = other});
        break;
      }
      if (other < size) steps_.push_back({.from = other, .as = use::right_operand});
    }
    if (call_.kind == pattern::allreduce) {
      for (std::size_t each = steps_.size(); each-- != 0;) {
        steps_.push_back({.to = steps_[each].from, .from = steps_[each].to});
      }
    } else if (call_.root != 0) {
      if (rank == 0) steps_.push_back({.to = call_.root});
      if (rank == call_.root) steps_.push_back({.from = 0});
    }
  }

  void plan_scan(int rank, int size) {
    const auto shift = [&](std::int64_t distance, use as) {
      steps_.push_back(
          {.to = rank + distance < size ? static_cast<int>(rank + distance) : proc_null,
           .from = rank >= distance ? static_cast<int>(rank - distance) : proc_null,
           .as = as});
    };
    for (std::int64_t distance = 1; distance < size; distance *= 2) {
      shift(distance, use::left_operand);
    }
    if (call_.kind == pattern::exclusive_scan) shift(1, use::replacement);
  }

  void take(const step& done, const status& message) noexcept {
    if (done.from == proc_null || failure_) return;
    try {
      if (message.tag == failed_tag) {
        fail(errc::op, "the reduction failed on another rank, whose error gives the cause");
      }
      const byte_span other{got_.get(), message.bytes};
      if (done.as == use::right_operand) call_.bytes = call_.combine(call_.bytes, other);
      if (done.as == use::left_operand) call_.bytes = call_.combine(other, call_.bytes);
      if (done.as == use::replacement) call_.bytes.assign(other.begin(), other.end());
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  encoded_call& call_;
  encoded_call::division& divided_ = *call_.divided;
  std::vector<step> steps_;
  std::size_t next_ = 0;
  bool has_result_ = false;
  std::exception_ptr failure_;
  std::unique_ptr<std::byte[]> got_;
  duplicate_request duplicate_;
  std::shared_ptr<comm_state> comm_;
  request moving_;
};

stages stages_of(comm_state& comm, encoded_call& call, bool blocking) {
  const bool combines_in_steps = call.combine && call.kind != pattern::reduce_scatter;
  if (is_intercommunicator(comm)) {
    if (call.in_place) fail(errc::buffer, "a collective between two groups cannot work in place");
    if (call.combine && call.kind != pattern::reduce && call.kind != pattern::allreduce) {
      fail(errc::comm,
           "between two groups, nested data is reduced only by reduce and allreduce\n"
           "  merge the intercommunicator first");
    }
  } else if (combines_in_steps) {
    return [run = std::make_shared<combination>(comm, call)] { return (*run)(); };
  }
  return [run = std::make_shared<transfer>(comm, call, blocking)] { return (*run)(); };
}

}  // namespace

void refuse_part_count(std::size_t given, std::size_t parts) {
  fail(errc::count, "{} parts were given for {} ranks", given, parts);
}

void refuse_lengths(std::size_t left, std::size_t right) {
  fail(errc::count,
       "a reduction cannot combine {} elements with {}, one by one\n"
       "  give every rank as many, or pass a function that takes the two containers",
       left, right);
}

std::size_t parts_sent(const comm_state& comm, pattern kind, int root) {
  using enum pattern;
  if (kind == neighbor_alltoall) return destinations_of(comm).size();
  if (kind == reduce_scatter) return static_cast<std::size_t>(local_size(comm));
  const bool divides =
      kind == alltoall || (kind == scatter && collective::role_of(comm, root).is_root);
  return divides ? ranks_addressed(comm) : 0;
}

void run_encoded(comm_state& comm, encoded_call& call) {
  const stages next = stages_of(comm, call, true);
  while (const request* const awaited = next()) wait_until_any({&awaited, 1});
}

request start_encoded(comm_state& comm, encoded_call& call) {
  return start_stages(comm, stages_of(comm, call, false), false);
}

}  // namespace mpixx::detail

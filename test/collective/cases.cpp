// Builds each rank's call of a scenario, and what it must leave in memory.
#include "test/collective/cases.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <random>
#include <utility>

#include "mpixx/comm/status.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/type/datatype.hpp"

namespace mpixx::test {
namespace {

using detail::blocks;
using detail::buffer;
namespace collective = detail::collective;
using word = std::uint64_t;

constexpr word untouched = 0xdead'dead'dead'dead;

word value(int group, int from, int to, int index) {
  word mixed = static_cast<word>(((group * 100'003LL + from) * 100'003 + to) * 100'003 + index + 1);
  mixed *= 0x9e37'79b9'7f4a'7c15;
  return (mixed ^ mixed >> 29) | word{1} << 32;
}

/// Composes two maps `x * high + low`, which is associative and not commutative.
word compose(word left, word right) {
  const word scale = right >> 32;
  return (left >> 32) * scale << 32 | static_cast<std::uint32_t>(left * scale + right);
}

const reduction& composition() {
  static const reduction operation{
      [](const void* in, void* inout, std::int64_t count, const detail::type_state& type) {
        for (std::int64_t each = 0; each < count; ++each) {
          const std::int64_t offset = each * type.extent + type.true_lower_bound;
          word& right = *reinterpret_cast<word*>(detail::displaced(inout, offset));
          right = compose(*reinterpret_cast<word*>(detail::displaced(in, offset)), right);
        }
      },
      false};
  return operation;
}

/// One word in every three, which lies two words before the element's origin.
const datatype& spread_type() {
  static const datatype type =
      datatype::resized(datatype::hindexed_block(1, std::array<std::int64_t, 1>{-16},
                                                 datatype{predefined::uint64_t}),
                        -24, 24)
          .commit();
  return type;
}

/// An array of words, as it is at first and as it must be afterwards.
class field {
 public:
  field(int count, bool gaps)
      : stride_{gaps ? 3 : 1},
        first_(static_cast<std::size_t>(count) * stride_ + 4, untouched),
        wanted_{first_},
        memory_{first_} {}

  void set(int index, word value) {
    wanted_[1 + index * stride_] = first_[1 + index * stride_] = value;
  }
  void expect(int index, word value) { wanted_[1 + index * stride_] = value; }
  /// The standard leaves this word undefined.
  void ignore(int index) { ignored_.push_back(1 + index * stride_); }

  [[nodiscard]] buffer part(int index, int count) const {
    const word* const data = &memory_[1 + index * stride_];
    return stride_ == 1 ? buffer{data, count, detail::state_of(predefined::uint64_t)}
                        : buffer{data + 2, count, spread_type().state()};
  }

  void refill() { std::ranges::copy(first_, memory_.begin()); }
  bool correct() {
    for (const int index : ignored_) wanted_[index] = memory_[index];
    return memory_ == wanted_;
  }

 private:
  int stride_;
  std::vector<word> first_;
  std::vector<word> wanted_;
  std::vector<word> memory_;
  std::vector<int> ignored_;
};

class builder {
 public:
  builder(const scenario& plan, const position& at)
      : plan_{plan},
        at_{at},
        other_{at.is_inter ? 1 - at.group : 0},
        root_{plan.root % (at.group == 0 ? at.size : at.remote_size)},
        is_root_{at.group == 0 && at.rank == root_},
        is_member_{!at.is_inter || at.group == 1},
        in_place_{plan.in_place && !at.is_inter},
        varying_{plan.what == kind::gatherv || plan.what == kind::scatterv ||
                 plan.what == kind::allgatherv || plan.what == kind::alltoallv ||
                 plan.what == kind::reduce_scatter} {}

  collective::description describe() {
    switch (plan_.what) {
      case kind::barrier:
        return collective::barrier{};
      case kind::broadcast:
        return broadcast();
      case kind::gather:
      case kind::gatherv:
        return gather();
      case kind::scatter:
      case kind::scatterv:
        return scatter();
      case kind::allgather:
      case kind::allgatherv:
        return allgather();
      case kind::alltoall:
      case kind::alltoallv:
        return alltoall();
      case kind::reduce:
        return reduce();
      case kind::allreduce:
        return allreduce();
      case kind::reduce_scatter_block:
      case kind::reduce_scatter:
        return reduce_scatter();
      default:
        return scan();
    }
  }

  std::vector<std::shared_ptr<field>> fields;

 private:
  /// The words that go from rank `from` of a group to rank `to`.
  struct message {
    int group;
    int from;
    int to;
  };

  field& add_field(int count) {
    // Outside reductions, neighbouring ranks and a rank's two buffers have different types.
    const bool reduces = plan_.what >= kind::reduce;
    const bool gaps = plan_.gaps && (reduces || (at_.rank + fields.size()) % 2 == 0);
    return *fields.emplace_back(std::make_shared<field>(count, gaps));
  }

  [[nodiscard]] int count_of(const message& between) const {
    return varying_ ? (between.from + between.to) % 3 * plan_.count : plan_.count;
  }
  [[nodiscard]] int root_argument() const {
    return is_member_ ? root_ : is_root_ ? this_root : proc_null;
  }

  static void fill(field& words, int first, int count, const message& with, bool given) {
    for (int each = 0; each < count; ++each) {
      const word filling = value(with.group, with.from, with.to, each);
      given ? words.set(first + each, filling) : words.expect(first + each, filling);
    }
  }

  buffer single(const message& with, bool given) {
    field& words = add_field(count_of(with));
    fill(words, 0, count_of(with), with, given);
    return words.part(0, count_of(with));
  }

  /// A block for each remote rank. Varying ones are in reverse order, with a word between them.
  blocks several(const std::function<message(int)>& block,
                 const std::function<void(field&, int first, int rank)>& initialise) {
    field& words = add_field(at_.remote_size * (varying_ ? 2 * plan_.count + 1 : plan_.count));
    std::vector<buffer> listed;
    for (int rank = 0; rank < at_.remote_size; ++rank) {
      const int first =
          varying_ ? (at_.remote_size - 1 - rank) * (2 * plan_.count + 1) : rank * plan_.count;
      initialise(words, first, rank);
      listed.push_back(words.part(first, count_of(block(rank))));
    }
    return varying_ ? blocks{std::move(listed)} : blocks{listed[0]};
  }

  blocks outgoing() {
    const auto block = [&](int rank) { return message{at_.group, at_.rank, rank}; };
    return several(block, [&](field& words, int first, int rank) {
      fill(words, first, count_of(block(rank)), block(rank), true);
    });
  }

  blocks incoming(int to, bool swaps = false) {
    const auto block = [&](int rank) { return message{other_, rank, to}; };
    return several(block, [&](field& words, int first, int rank) {
      const int count = count_of(block(rank));
      if (in_place_ && (swaps || rank == at_.rank)) {
        fill(words, first, count, {0, at_.rank, swaps ? rank : to}, true);
      }
      fill(words, first, count, block(rank), false);
    });
  }

  collective::broadcast broadcast() {
    return {.data = is_root_ || is_member_ ? single({0, root_, 0}, is_root_) : buffer{},
            .root = root_argument()};
  }

  collective::gather gather() {
    const bool in_place = in_place_ && is_root_;
    return {.send = is_member_ && !in_place ? single({at_.group, at_.rank, root_}, true) : buffer{},
            .receive = is_root_ ? incoming(root_) : blocks{},
            .root = root_argument(),
            .in_place = in_place,
            .varying = varying_};
  }

  collective::scatter scatter() {
    const bool in_place = in_place_ && is_root_;
    return {.send = is_root_ ? outgoing() : blocks{},
            .receive = is_member_ && !in_place ? single({0, root_, at_.rank}, false) : buffer{},
            .root = root_argument(),
            .in_place = in_place,
            .varying = varying_};
  }

  collective::allgather allgather() {
    return {.send = in_place_ ? buffer{} : single({at_.group, at_.rank, 1}, true),
            .receive = incoming(1),
            .in_place = in_place_};
  }

  collective::alltoall alltoall() {
    return {.send = in_place_ ? blocks{} : outgoing(),
            .receive = incoming(at_.rank, true),
            .in_place = in_place_};
  }

  /// Predefined operations are tried on dense types only.
  [[nodiscard]] bool ordered() const { return plan_.ordered || plan_.gaps; }
  [[nodiscard]] reduction operation() const {
    return ordered() ? composition() : predefined_reduction::sum;
  }

  field& input(int count) {
    field& words = add_field(count);
    fill(words, 0, count, {at_.group, at_.rank, 0}, true);
    return words;
  }

  /// Room for the reduction of `count` words from `first` on, over the first `ranks` ranks.
  buffer output(field* in_place, int ranks, int first, int count) {
    field& words = in_place != nullptr ? *in_place : add_field(count);
    for (int each = 0; each < count && ranks != 0; ++each) {
      word total = value(other_, 0, 0, first + each);
      for (int rank = 1; rank < ranks; ++rank) {
        const word next = value(other_, rank, 0, first + each);
        total = ordered() ? compose(total, next) : total + next;
      }
      words.expect(each, total);
    }
    return words.part(0, count);
  }

  template <class Description>
  Description reducing(bool gives, bool gets, int ranks) {
    const bool in_place = in_place_ && gets;
    field* const given = gives ? &input(plan_.count) : nullptr;
    return {.send = gives && !in_place ? given->part(0, plan_.count) : buffer{},
            .receive = gets ? output(in_place ? given : nullptr, ranks, 0, plan_.count) : buffer{},
            .operation = operation(),
            .in_place = in_place};
  }

  collective::reduce reduce() {
    auto what = reducing<collective::reduce>(is_member_, is_root_, at_.remote_size);
    what.root = root_argument();
    return what;
  }

  collective::allreduce allreduce() {
    return reducing<collective::allreduce>(true, true, at_.remote_size);
  }

  collective::scan scan() {
    const bool exclusive = plan_.what == kind::exscan;
    auto what = reducing<collective::scan>(true, true, at_.rank + (exclusive ? 0 : 1));
    what.exclusive = exclusive;
    return what;
  }

  collective::reduce_scatter reduce_scatter() {
    // Both groups' inputs must be equally long.
    const int share = plan_.count * (at_.is_inter ? at_.remote_size : 1);
    std::vector<std::int64_t> counts(at_.size, share);
    for (int rank = 1; varying_ && rank < at_.size; rank += 3) {
      counts[rank] += std::exchange(counts[rank - 1], 0);
    }
    const auto first = static_cast<int>(std::reduce(counts.begin(), counts.begin() + at_.rank));
    const auto count = static_cast<int>(counts[at_.rank]);
    field& given = input(share * at_.size);
    for (int each = count; in_place_ && each < share * at_.size; ++each) given.ignore(each);
    return {.send = given.part(0, share * at_.size),
            .receive = output(in_place_ ? &given : nullptr, at_.remote_size, first, count),
            .counts = varying_ ? counts : std::vector<std::int64_t>{},
            .operation = operation(),
            .in_place = in_place_};
  }

  scenario plan_;
  position at_;
  int other_;
  int root_;
  bool is_root_;
  bool is_member_;
  bool in_place_;
  bool varying_;
};

}  // namespace

scenario scenario::draw(kind what, std::uint64_t seed, const std::vector<int>& counts) {
  std::mt19937_64 random{seed * kinds + static_cast<int>(what)};
  return {.what = what,
          .count = counts[seed % counts.size()],
          .root = static_cast<int>(random() % 100'000),
          .in_place = random() % 2 == 0,
          .gaps = random() % 3 == 0,
          .ordered = random() % 3 == 0};
}

std::string scenario::describe() const {
  return detail::text("kind {}, count {}, root {}, in place {}, gaps {}, ordered {}",
                      static_cast<int>(what), count, root, in_place, gaps, ordered);
}

prepared_call prepare(const scenario& plan, const position& at) {
  builder made{plan, at};
  prepared_call call{
      .what = made.describe(),
      .refill = [fields = made.fields] { std::ranges::for_each(fields, &field::refill); },
      .correct = [fields = made.fields] { return std::ranges::all_of(fields, &field::correct); }};
  call.refill();
  return call;
}

}  // namespace mpixx::test

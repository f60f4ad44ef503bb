// Passes a round's headers up and down the hierarchy of a host.
#include "mpixx/core/collective/shared/shared_rounds.hpp"

#include <algorithm>
#include <cstring>
#include <string>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/spin.hpp"

namespace mpixx::detail::collective {
namespace {

std::string describe(const shared_call& call) {
  switch (call.what) {
    case shared_call::barrier:
      return "a barrier";
    case shared_call::broadcast:
      return "a broadcast";
    case shared_call::allgather:
      return "an allgather";
    case shared_call::alltoall:
      return "an all-to-all";
    case shared_call::alltoallv:
      return "an all-to-all of varying blocks";
    default:
      return text("{} with {}",
                  call.root == all_ranks                ? "an allreduce"
                  : call.root == shared_call::scattered ? "a reduce-scatter"
                                                        : "a reduce",
                  name_of(static_cast<predefined_reduction>(call.what)));
  }
}

/// Where in an area a round's data lies, if it is too long for a header.
std::size_t offset_for(shared_rounds::direction way) noexcept {
  return way == shared_rounds::direction::up ? 0 : shared_rounds::area_bytes / 2;
}

}  // namespace

void shared_rounds::join(const hierarchy& ranks, int own_rank) {
  layout = &ranks;
  rank = own_rank;
  round_ = 0;
  mark_ = mark_of(rank);
  interruption_ = nullptr;
  cells_swapped = false;
  index_at_top_ = -1;
  up_ = &headers_of(rank, direction::up);
  down_ = &headers_of(rank, direction::down);
  below_.clear();
  above_.clear();
  const auto neighbor_at = [this](int other, direction way) {
    return neighbor{other, mark_of(other), &headers_of(other, way)};
  };
  for (const level& each : ranks.levels_on_host(rank, all_ranks, false)) {
    if (each.is_led() && !each.spans_host) {
      above_.push_back(neighbor_at(each.leading_rank, direction::down));
      break;
    }
    if (each.spans_host) index_at_top_ = each.own;
    for (const int other : each.lowest) {
      if (other == rank) continue;
      (each.spans_host ? above_ : below_).push_back(neighbor_at(other, direction::up));
    }
  }
}

[[gnu::flatten]] bool shared_rounds::advance() {
  if (!has_passed_up_) {
    if (!can_advance()) return false;
    pass_up();
    has_passed_up_ = true;
    awaited_ = above_;
  }
  if (!can_advance()) return false;
  pass_down();
  return true;
}

void shared_rounds::compare(std::span<const neighbor> others) noexcept {
  static_assert(sizeof disagreement_ <= payload_bytes);
  for (const neighbor& other : others) {
    if (agreeing_ == nullptr || verdict_ == verdict::disagreed) return;
    const header& theirs = header_of(other);
    verdict_ = std::max(verdict_, theirs.outcome);
    if (theirs.outcome == verdict::disagreed) [[unlikely]] {
      std::memcpy(&disagreement_, theirs.payload.data(), sizeof disagreement_);
    } else if (!theirs.is_for(call_)) [[unlikely]] {
      disagreement_ = {party{rank, call_}, {other.rank, {theirs.what, theirs.root, theirs.bytes}}};
      verdict_ = verdict::disagreed;
    }
  }
}

const std::byte* shared_rounds::data_of(const neighbor& other, direction way) {
  return call_.bytes <= payload_bytes ? header_of(other).payload.data()
                                      : published(other.rank, offset_for(way), call_.bytes).data();
}

void shared_rounds::post(direction way, const std::byte* data) {
  header& own = (way == direction::up ? *up_ : *down_)[round_ % 2];
  if (verdict_ == verdict::disagreed) [[unlikely]] {
    std::memcpy(own.payload.data(), &disagreement_, sizeof disagreement_);
  } else if (reduces() && call_.bytes <= payload_bytes) {
    copy_run(own.payload.data(), data, call_.bytes);
  } else if (reduces()) {
    std::byte* const place = reach(rank, area(0) + offset_for(way), call_.bytes, access::write);
    std::memcpy(place, data, call_.bytes);
    demote(place, call_.bytes);
  }
  own.post(stamp_for(mark_), call_, verdict_);
}

void shared_rounds::pass_up() {
  compare(below_);
  for (std::size_t each = 0; reduces() && each < below_.size(); ++each) {
    data_.combine(data_.operand, data_of(below_[each], direction::up), data_.operand, data_.count);
  }
  post(direction::up, data_.operand);
  if (index_at_top_ < 0) wake(above_);
}

void shared_rounds::pass_down() {
  compare(above_);
  if (reduces() && index_at_top_ < 0) {
    copy_run(data_.result, data_of(above_[0], direction::down), call_.bytes);
  } else if (reduces()) {
    // Each rank of the top level combines the same operands in the same order.
    const auto operand = [&](int index) -> const std::byte* {
      if (index == index_at_top_) return data_.operand;
      return data_of(above_[index - (index > index_at_top_ ? 1 : 0)], direction::up);
    };
    for (int index = 1; index <= std::ssize(above_); ++index) {
      data_.combine(index == 1 ? operand(0) : data_.result, operand(index), data_.result,
                    data_.count);
    }
  }
  if (!below_.empty()) {
    post(direction::down, data_.result);
    wake(below_);
  }
  prefetch_for_write(next_payload());
  // The last rank to reach the top level never sleeps there, so it always wakes the others.
  if (index_at_top_ >= 0) wake(above_);
  if (verdict_ == verdict::disagreed) [[unlikely]] {
    report_disagreement();
  }
}

[[gnu::noinline]] void shared_rounds::report_disagreement() const noexcept try {
  const auto& [one, other] = disagreement_;
  if (one.call.what == other.call.what && one.call.root == other.call.root) {
    const party& sender = one.call.bytes != call_.bytes ? one : other;
    // The call is given up without its data, so spare room cannot excuse the difference.
    agreeing_->call = nullptr;
    return agreeing_->note_mismatch(sender.rank, sender.call.bytes, call_.bytes);
  }
  const bool roots_differ = describe(one.call) == describe(other.call);
  fail(errc::not_same,
       "ranks disagree on a collective: rank {} is in {}, and rank {} in {}\n"
       "  all ranks must make the same collective calls, in the same order",
       one.rank, describe(one.call), other.rank,
       roots_differ ? "one with another root" : describe(other.call));
} catch (...) {
  agreeing_->note_failure(std::current_exception());
}

}  // namespace mpixx::detail::collective

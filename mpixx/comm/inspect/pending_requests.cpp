// Watches the buffers of the program's requests: none may change, or be used twice, while pending.
#include <algorithm>
#include <array>
#include <bit>
#include <mutex>
#include <set>
#include <unordered_map>
#include <vector>

#include "mpixx/base/call_site.hpp"
#include "mpixx/base/fail.hpp"
#include "mpixx/comm/inspect/calls.hpp"
#include "mpixx/type/copy.hpp"

namespace mpixx::detail {
namespace {

using address_range = std::pair<std::uintptr_t, std::uintptr_t>;

address_range range_of(const buffer& data) {
  const footprint reach = footprint_of(data.count(), *data.type);
  const auto base = reinterpret_cast<std::uintptr_t>(data.base);
  return {base + reach.lower, base + reach.upper};
}

/// The runs of a buffer that has gaps are followed only so far.
std::vector<address_range> runs_of(const buffer& data) {
  if (data.contiguous) return {range_of(data)};
  std::vector<address_range> runs;
  visit_runs(*data.type, 0, std::min<std::size_t>(data.size, 1024),
             [&](std::int64_t offset, std::size_t length) {
               const auto start = reinterpret_cast<std::uintptr_t>(data.base) + offset;
               runs.emplace_back(start, start + length);
             });
  std::ranges::sort(runs);
  return runs;
}

bool share_a_byte(const buffer& one, const buffer& other) {
  const std::vector<address_range> left = runs_of(one);
  const std::vector<address_range> right = runs_of(other);
  for (auto a = left.begin(), b = right.begin(); a != left.end() && b != right.end();) {
    if (a->first < b->second && b->first < a->second) return true;
    ++(a->second <= b->first ? a : b);
  }
  return false;
}

struct watched_request {
  [[nodiscard]] std::string origin() const {
    const call_site site = call_site::returning_to(caller);
    return text("the {}{}", call, site.as_suffix());
  }

  const char* call;
  const void* caller;
  buffer read;
  buffer written;
  std::array<std::shared_ptr<const type_state>, 2> types;
  bool active = false;
  std::uint64_t checksum = 0;
};

class request_watch {
 public:
  void add(const inspected_call& call) {
    const std::scoped_lock held{guard_};
    watched_request& made =
        requests_[call.request] = {call.name,
                                   call.caller,
                                   call.read,
                                   call.written,
                                   {call.read.type->share(), call.written.type->share()}};
    if (call.request->active) activate(made);
  }

  void start(const operation& persistent) {
    const std::scoped_lock held{guard_};
    const auto found = requests_.find(&persistent);
    if (found != requests_.end() && !found->second.active) activate(found->second);
  }

  void end(const operation& ended, bool completed) {
    const std::scoped_lock held{guard_};
    const auto found = requests_.find(&ended);
    if (found == requests_.end()) return;
    watched_request& request = found->second;
    if (std::exchange(request.active, false)) {
      if (completed && checksum_of(request.read) != request.checksum) {
        fail_check(text("the send buffer of {} was changed before its request completed",
                        request.origin()));
      }
      if (request.written.size != 0) being_written_.erase({range_of(request.written), &request});
      if (being_written_.empty()) longest_ = 0;
    }
    if (!completed || !ended.persistent) requests_.erase(found);
  }

  void check_blocking(const inspected_call& call) {
    const std::scoped_lock held{guard_};
    check_unused(call.read);
    check_unused(call.written);
  }

  void check_none_active() {
    const std::scoped_lock held{guard_};
    for (const auto& [state, request] : requests_) {
      if (!request.active) continue;
      fail_check(
          text("the request of {} is leaked: it was never completed\n"
               "  finish it with a wait or a test, or free it with MPI_Request_free",
               request.origin()));
    }
  }

 private:
  void activate(watched_request& request) {
    check_unused(request.read);
    check_unused(request.written, request.caller);
    request.active = true;
    request.checksum = checksum_of(request.read);
    if (request.written.size == 0) return;
    const address_range range = range_of(request.written);
    being_written_.emplace(range, &request);
    longest_ = std::max(longest_, range.second - range.first);
  }

  /// Looks at the nearest receives that begin before the buffer ends.
  void check_unused(const buffer& data, const void* receiver = nullptr) const {
    if (data.size == 0 || being_written_.empty()) return;
    const auto [lower, upper] = range_of(data);
    auto each = being_written_.lower_bound({{upper, 0}, nullptr});
    for (int left = 16; each != being_written_.begin() && left > 0; --left) {
      const auto& [range, request] = *--each;
      if (range.first + longest_ <= lower) return;
      // One call that receives into the same buffer over and over is how programs discard data.
      if (request->caller == receiver && range == address_range{lower, upper}) continue;
      if (range.second > lower && share_a_byte(data, request->written)) {
        fail_check(text("a buffer overlaps the one that {} may still write", request->origin()));
      }
    }
  }

  std::mutex guard_;
  std::unordered_map<const operation*, watched_request> requests_;
  std::set<std::pair<address_range, const watched_request*>> being_written_;
  std::uintptr_t longest_ = 0;
};

request_watch& watch() {
  static auto* const never_destroyed = new request_watch;
  return *never_destroyed;
}

/// Fletcher's sums in several lanes, which the compiler vectorises.
std::uint64_t checksum_of(std::span<const std::byte> bytes, std::uint64_t sum) noexcept {
  constexpr std::uint64_t mixer = 0x9e37'79b9'7f4a'7c15;
  using lanes = std::uint64_t __attribute__((vector_size(16)));
  if (bytes.size() >= 256) {
    std::array<lanes, 4> plain{};
    std::array<lanes, 4> weighted{};
    for (; bytes.size() >= sizeof plain; bytes = bytes.subspan(sizeof plain)) {
#pragma GCC unroll 4
      for (std::size_t i = 0; i < plain.size(); ++i) {
        lanes next;
        std::memcpy(&next, &bytes[i * sizeof next], sizeof next);
        weighted[i] += plain[i] += next;
      }
    }
    for (std::size_t i = 0; i < 2 * plain.size(); ++i) {
      sum = (std::rotl(sum + plain[i / 2][i % 2], 29) + weighted[i / 2][i % 2] * 2) * mixer;
    }
  }
  return sum * mixer +
         std::hash<std::string_view>{}({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace

std::uint64_t checksum_of(const buffer& data) {
  if (data.size == 0) return 0;
  if (data.contiguous) return checksum_of({data.first(), data.size}, 0);
  std::array<std::byte, 8192> packed;
  std::uint64_t sum = 0;
  for (std::size_t offset = 0; offset < data.size; offset += packed.size()) {
    const std::span piece{packed.data(), std::min(packed.size(), data.size - offset)};
    pack(data, offset, piece);
    sum = checksum_of(piece, sum);
  }
  return sum;
}

void note_request(const operation* made) noexcept {
  if (inspected_call* const call = inspected_call::current()) call->request = made;
}

void check_buffers(const inspected_call& call) {
  if (call.request != nullptr) {
    watch().add(call);
  } else if (call.read.size != 0 || call.written.size != 0) {
    watch().check_blocking(call);
  }
}

void note_start(const operation& persistent) { watch().start(persistent); }

void note_completion(const operation& finished) { watch().end(finished, true); }

void note_free(const operation& freed) { watch().end(freed, false); }

void check_no_request_is_pending() { watch().check_none_active(); }

}  // namespace mpixx::detail

// Keeps the checksums of pending sends' buffers, and the address ranges of pending receives.
#include "mpixx/core/debug/pending_requests.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/call_site.hpp"
#include "mpixx/core/debug/checksum.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/type/detail/copy.hpp"

namespace mpixx::detail {
namespace {

using address_range = std::pair<std::uintptr_t, std::uintptr_t>;
constexpr address_range no_addresses{UINTPTR_MAX, 0};

address_range range_of(const buffer& data) {
  const auto first = reinterpret_cast<std::uintptr_t>(data.first());
  if (data.contiguous) return {first, first + data.size};
  const footprint reach = footprint_of(data.count(), *data.type);
  const auto base = reinterpret_cast<std::uintptr_t>(data.base);
  return {base + reach.lower, base + reach.upper};
}

/// The address ranges of a buffer. Of a buffer with gaps, only the first 1,024 bytes are listed.
[[gnu::noinline]] std::vector<address_range> runs_of(const buffer& data) {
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

[[gnu::noinline]] bool have_a_common_run(const buffer& one, const buffer& other) {
  const std::vector<address_range> left = runs_of(one);
  const std::vector<address_range> right = runs_of(other);
  for (auto a = left.begin(), b = right.begin(); a != left.end() && b != right.end();) {
    if (a->first < b->second && b->first < a->second) return true;
    ++(a->second <= b->first ? a : b);
  }
  return false;
}

bool share_a_byte(const buffer& one, const buffer& other) {
  return one.size != 0 && other.size != 0 && range_of(one).second > range_of(other).first &&
         range_of(other).second > range_of(one).first && have_a_common_run(one, other);
}

template <class T>
struct recycling_allocator {
  using value_type = T;
  recycling_allocator() = default;
  template <class Other>
  explicit recycling_allocator(const recycling_allocator<Other>& /*other*/) noexcept {}
  T* allocate(std::size_t count) { return static_cast<T*>(recycler::allocate(count * sizeof(T))); }
  void deallocate(T* memory, std::size_t count) noexcept {
    recycler::deallocate(memory, count * sizeof(T));
  }
  bool operator==(const recycling_allocator&) const = default;
};

struct watched_request;
/// The pending receives, keyed by the lowest address that each may write.
using receive_map =
    std::multimap<std::uintptr_t, const watched_request*, std::less<>,
                  recycling_allocator<std::pair<const std::uintptr_t, const watched_request*>>>;

envelope key_of(const operation* state) noexcept {
  return {0, reinterpret_cast<std::uintptr_t>(state)};
}

struct watched_request : recycled {
  explicit watched_request(const inspected_call& made_by)
      : key{key_of(made_by.request)},
        call{made_by.name},
        caller{made_by.caller},
        read{made_by.read},
        written{made_by.written},
        types{read.type->share(), written.type->share()} {}

  [[nodiscard]] std::string origin() const {
    const call_site site = call_site::returning_to(caller);
    return text("the {}{}", call, site.as_suffix());
  }
  [[gnu::cold, gnu::noinline]] void report_change() const {
    report_finding(
        check_kind::buffers,
        text("the send buffer of {} was changed before its request completed", origin()));
  }
  [[gnu::cold, gnu::noinline]] void report_overlap() const {
    report_finding(check_kind::buffers,
                   text("a buffer overlaps the one that {} may still write", origin()));
  }

  envelope key;
  watched_request* next = nullptr;
  watched_request* previous = nullptr;
  const char* call;
  const void* caller;
  buffer read;
  buffer written;
  std::array<std::shared_ptr<const type_state>, 2> types;
  bool active = false;
  std::uint64_t checksum = 0;
  receive_map::iterator place;  ///< Valid while an active request has a buffer to write.
};

class request_watch {
 public:
  [[gnu::noinline, gnu::flatten]] void add(const inspected_call& call) {
    const auto held = hold();
    auto made = std::make_unique<watched_request>(call);
    requests_.insert(*made);
    watched_request& kept = *made.release();
    if (call.request->active) activate(kept);
  }

  void start(const operation& persistent) {
    const auto held = hold();
    watched_request* const found = requests_.find(key_of(&persistent));
    if (found != nullptr && !found->active) activate(*found);
  }

  void end(const operation& ended, bool completed) {
    const auto held = hold();
    const bool lasts = completed && ended.persistent;
    watched_request* const found =
        lasts ? requests_.find(key_of(&ended)) : requests_.take(key_of(&ended));
    if (found == nullptr) return;
    if (std::exchange(found->active, false)) {
      if (completed && found->read.size != 0 && checksum_of(found->read) != found->checksum) {
        found->report_change();
      }
      end_writing(*found);
    }
    if (!lasts) delete found;
  }

  void stage(const operation& inner, const operation& outer) {
    const auto held = hold();
    watched_request* const found = requests_.take(key_of(&inner));
    if (found == nullptr) return;
    if (found->active) end_writing(*found);
    found->read = found->written = {};
    found->checksum = 0;
    found->key = key_of(&outer);
    requests_.insert(*found);
  }

  void check_blocking(const inspected_call& call) {
    const auto held = hold();
    check_unused(call.read);
    check_unused(call.written);
  }

  void check_none_active() {
    const auto held = hold();
    requests_.for_each([](const watched_request& request) {
      if (!request.active) return;
      report_finding(check_kind::leaks,
                     text("the request of {} is leaked: it was never completed\n"
                          "  finish it with a wait or a test, or free it with MPI_Request_free",
                          request.origin()),
                     request.caller);
    });
  }

 private:
  /// The lane cannot be the lock, because a program's reduction runs with it held and may call MPI.
  [[nodiscard]] std::unique_lock<std::mutex> hold() {
    return lane::current->threads_allowed() ? std::unique_lock{guard_}
                                            : std::unique_lock<std::mutex>{};
  }

  void activate(watched_request& request) {
    check_unused(request.read);
    const auto behind = check_unused(request.written, request.caller);
    if (!checks_for(check_kind::buffers)) request.read = request.written = {};
    if (request.read.size != 0) request.checksum = checksum_of(request.read);
    if (request.written.size != 0) {
      const auto [lower, upper] = range_of(request.written);
      request.place = being_written_.emplace_hint(behind, lower, &request);
      longest_ = std::max(longest_, upper - lower);
      hull_ = {std::min(hull_.first, lower), std::max(hull_.second, upper)};
    }
    request.active = true;
  }

  void end_writing(const watched_request& request) noexcept {
    if (request.written.size == 0) return;
    being_written_.erase(request.place);
    if (!being_written_.empty()) return;
    longest_ = 0;
    hull_ = no_addresses;
  }

  /// Checks a buffer against the nearest receives that begin before it ends, and returns the next
  /// receive, as a hint for insertion.
  receive_map::const_iterator check_unused(const buffer& data,
                                           const void* receiver = nullptr) const {
    if (data.size == 0 || being_written_.empty()) return being_written_.end();
    const auto [lower, upper] = range_of(data);
    // Programs mostly post their receives in order, and send from elsewhere.
    if (lower >= hull_.second) return being_written_.end();
    if (upper <= hull_.first) return being_written_.begin();
    const auto behind = being_written_.lower_bound(upper);
    auto each = behind;
    for (int left = 16; each != being_written_.begin() && left > 0; --left) {
      const auto& [start, request] = *--each;
      if (start + longest_ <= lower) break;
      // A call that receives into the same buffer over and over is how programs discard data.
      if (request->caller == receiver && range_of(request->written) == address_range{lower, upper})
        break;
      if (share_a_byte(data, request->written)) request->report_overlap();
    }
    return behind;
  }

  std::mutex guard_;
  envelope_table<watched_request> requests_;
  receive_map being_written_;
  std::uintptr_t longest_ = 0;
  address_range hull_ = no_addresses;  ///< No pending receive writes outside this range.
};

[[gnu::cold, gnu::noinline]] void report_overlap_in_call() {
  report_finding(check_kind::buffers, "its send and receive buffers overlap");
}

request_watch& watch() {
  static auto* const never_destroyed = new request_watch;
  return *never_destroyed;
}

}  // namespace

void note_request(const operation* made) noexcept {
  if (inspected_call* const call = inspected_call::current()) call->request = made;
}

[[gnu::flatten]] void check_buffers(const inspected_call& call) {
  if (share_a_byte(call.read, call.written)) report_overlap_in_call();
  if (call.request != nullptr) {
    watch().add(call);
  } else if (call.read.size != 0 || call.written.size != 0) {
    watch().check_blocking(call);
  }
}

void note_start(const operation& persistent) { watch().start(persistent); }

[[gnu::flatten]] void note_completion(const operation& finished) { watch().end(finished, true); }

void note_free(const operation& freed) { watch().end(freed, false); }

void note_staging(const operation& inner, const operation& outer) { watch().stage(inner, outer); }

void check_no_request_is_pending() { watch().check_none_active(); }

}  // namespace mpixx::detail

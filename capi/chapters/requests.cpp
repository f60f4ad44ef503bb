// Completes requests, and reports their errors in the way that each family of calls must.
#include "capi/chapters/requests.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <vector>

#include "mpixx/comm/detail/readiness.hpp"
#include "mpixx/core/engine/interruption.hpp"

namespace mpixx::capi {
namespace {

[[gnu::always_inline]] inline request& find(MPI_Request handle) {
  return requests::find({handle, "request"});
}

/// Finds a request, or gives null if it is null or inactive.
[[gnu::always_inline]] inline request* find_active(MPI_Request handle) {
  if (handle == MPI_REQUEST_NULL) return nullptr;
  request& found = find(handle);
  return found.active() ? &found : nullptr;
}

bool is_pending(MPI_Request handle) {
  const request* const active = find_active(handle);
  return active != nullptr && !active->ready();
}

bool is_active(MPI_Request handle) { return find_active(handle) != nullptr; }

bool has_seen_failure() noexcept { return has_seen_fault.load(std::memory_order_relaxed); }

/// Throws MPIX_ERR_PROC_FAILED_PENDING if a pending request is stalled.
[[gnu::cold, gnu::noinline]] void report_stall(MPI_Request handle) {
  with_request(handle, [](const request& found) { throw_if_stalled(*found.state()); });
}

/// Throws for a request that was found stalled. Another thread may have acknowledged the failure
/// since, and a test must not wait.
[[gnu::cold, gnu::noinline]] void report_past_stall(MPI_Request handle) {
  report_stall(handle);
  with_request(handle, [](const request& found) {
    if (!found.ready())
      fail(errc::proc_failed_pending,
           "a rank has failed, and the receive from any source is still pending");
  });
}

/// Whether a process failure or a revocation has ended a request, or has stalled it.
bool is_hit_by_fault(MPI_Request handle) {
  const request* const active = find_active(handle);
  if (active == nullptr) return false;
  if (!active->ready()) return active->is_stalled();
  try {
    status unused;
    active->peek(unused);
    return false;
  } catch (const error& problem) {
    return is_fault(problem.error_class());
  }
}

void write_empty(MPI_Status* to) noexcept {
  if (to == nullptr) return;
  write_status({}, *to);
  to->MPI_ERROR = MPI_SUCCESS;
}

[[gnu::always_inline]] inline void forget_if_finished(MPI_Request& handle,
                                                      const request& found) noexcept {
  if (!found) requests::table().remove(bits_of(std::exchange(handle, MPI_REQUEST_NULL)));
}

/// Waits for a request and gives its status. With `then::keep` it must be ready or stalled.
///
/// If the caller will wait for `later` more, a fault that this process knows of may have hit one of
/// those. A pending request is then left alone, and the result is false.
[[gnu::always_inline]] inline bool conclude(MPI_Request& handle, MPI_Status* to, then action,
                                            std::optional<std::size_t> later = std::nullopt) {
  if (handle == requests::finished()) {
    if (action == then::finish) handle = MPI_REQUEST_NULL;
    if (to != nullptr) write_status({}, *to);
    return true;
  }
  request* const active = find_active(handle);
  if (active == nullptr) {
    write_empty(to);
    return true;
  }
  const std::uint32_t context = active->state()->context;
  status result;
  const auto hand_over = [&] [[gnu::always_inline]] () {
    if (to != nullptr) write_status(result, *to);
    forget_if_finished(handle, *active);
  };
  try {
    for (const operation& awaited = *active->state(); !awaited.done();) {
      if (later) {
        if (!wait_unless_faults(awaited, *later)) return false;
      } else {
        wait_for(awaited);
        if (!awaited.done()) throw_if_stalled(awaited);
      }
    }
    if (inspecting.checks) [[unlikely]] {
      note_completion(*active->state());
    }
    action == then::finish ? active->finish(result) : active->peek(result);
  } catch (const std::exception&) {
    hand_over();
    rethrow_on(context);
  }
  hand_over();
  return true;
}

[[gnu::always_inline]] inline void conclude_single(MPI_Request& handle, MPI_Status* to,
                                                   then action) {
  if (handle == requests::finished()) send_batched();
  conclude(handle, to, action);
}

/// Concludes several requests. MPI_ERROR is set in all their statuses even if no request fails,
/// since other libraries do so and programs read it.
class batch {
 public:
  batch(const char* call, request_list list, MPI_Status* statuses, then action) noexcept
      : list{list}, call_{call}, statuses_{statuses}, action_{action} {}

  /// Concludes the request at `index`, which is ready or stalled, into the status at `place`.
  [[gnu::always_inline]] void add(std::size_t index, std::size_t place) {
    MPI_Status* const to = statuses_ != nullptr ? statuses_ + place : nullptr;
    may_linger_ |= list[index] == requests::finished();
    try {
      if (has_seen_failure() && is_pending(list[index])) report_past_stall(list[index]);
      conclude(list[index], to, action_);
      if (to != nullptr) to->MPI_ERROR = MPI_SUCCESS;
    } catch (const std::exception&) {
      note_failure(index, to);
    }
  }

  /// Waits for the requests in turn, and gives the index of the first that a fault has kept it from
  /// concluding, or else their number. It works on copies of the members, which stay in registers.
  [[gnu::always_inline]] std::size_t add_in_turn() {
    const request_list all = list;
    MPI_Status* const statuses = statuses_;
    const then action = action_;
    std::size_t next = 0;
    for (; next != all.size(); ++next) {
      MPI_Status* const to = statuses != nullptr ? statuses + next : nullptr;
      if (all[next] == requests::finished()) may_linger_ = true;
      try {
        if (!conclude(all[next], to, action, all.size() - next - 1)) break;
        if (to != nullptr) to->MPI_ERROR = MPI_SUCCESS;
      } catch (const std::exception&) {
        note_failure(next, to);
      }
    }
    return next;
  }

  /// Concludes a request into the status of its index if it is ready or stalled, and says whether
  /// it was. The status of any other says that it is pending.
  [[gnu::noinline]] bool add_if_settled(std::size_t index) {
    if (!is_pending(list[index]) || find(list[index]).is_stalled()) {
      add(index, index);
      return true;
    }
    if (statuses_ != nullptr) statuses_[index].MPI_ERROR = MPI_ERR_PENDING;
    return false;
  }

  [[nodiscard]] bool is_hit_by_fault() const noexcept { return is_hit_by_fault_; }

  void end() const {
    if (may_linger_) send_batched();
    if (reported_) throw failure{*reported_};
  }

  const request_list list;

 private:
  [[gnu::cold, gnu::noinline]] void note_failure(std::size_t index, MPI_Status* to) {
    const failure problem = current_failure();
    const int code = code_of(problem, call_);
    if (to != nullptr) to->MPI_ERROR = code;
    const bool is_first_fault =
        is_fault(problem.error_class()) && !std::exchange(is_hit_by_fault_, true);
    const bool shows_class = is_first_fault && to == nullptr;
    if (reported_ && !is_first_fault) return;
    const std::string message = text("request {}: {}", index, problem.what());
    reported_ = shows_class
                    ? std::make_unique<failure>(problem.error_class(), message)
                    : std::make_unique<failure>(errc::in_status, message, MPI_ERR_IN_STATUS);
    if (!shows_class) reported_->code_in_status = code;
    reported_->owner = problem.owner;
    reported_->file = problem.file;
    reported_->window = problem.window;
    // The other requests may never complete now, and the job is to end anyway.
    if (!problem.file && !problem.window && is_fatal_on(problem.owner)) end();
  }

  const char* call_;
  MPI_Status* statuses_;
  then action_;
  bool may_linger_ = false;
  bool is_hit_by_fault_ = false;
  std::unique_ptr<failure> reported_;
};

/// Concludes the requests from `first` on in the order in which they end, until a fault hits one.
[[gnu::noinline]] void conclude_amid_faults(batch& results, std::size_t first) {
  std::deque<std::size_t> left;
  for (std::size_t each = first; each < results.list.size(); ++each) left.push_back(each);
  while (!left.empty()) {
    // Polls for the first request come before each search of all, so that searches add no more
    // than a constant factor.
    MPI_Request next = results.list[left.front()];
    for (std::size_t polls = left.size() / 16; polls != 0 && is_pending(next); --polls) progress();
    if (results.add_if_settled(left.front())) {
      left.pop_front();
      continue;
    }
    std::erase_if(left, [&](std::size_t each) { return results.add_if_settled(each); });
    if (results.is_hit_by_fault()) return;
    std::vector<const request*> awaited;
    awaited.reserve(left.size());
    for (const std::size_t each : left) awaited.push_back(find_active(results.list[each]));
    wait_until_any(awaited);
  }
}

[[gnu::always_inline]] inline void conclude_all(batch&& results) {
  if (const std::size_t next = results.add_in_turn(); next != results.list.size()) [[unlikely]] {
    conclude_amid_faults(results, next);
  }
  results.end();
}

[[noreturn, gnu::cold]] void fail_element(request_list list, std::size_t index) {
  const std::string name = text("array_of_requests[{}]", index);
  fail_handle(handle_kind::request, bits_of(list[index]), name.c_str());
}

/// The index of the first active request from `first` on that is ready or stalled, or else the
/// list's size.
std::size_t next_ready(request_list list, std::size_t first) {
  // The requests that earlier calls have finished are passed over eight at a time.
  const auto are_null = [](const MPI_Request* eight) {
    std::uintptr_t differences = 0;
    for (int i = 0; i < 8; ++i) {
      differences |= std::uintptr_t(eight[i]) ^ std::uintptr_t(MPI_REQUEST_NULL);
    }
    return differences == 0;
  };
  while (first + 8 <= list.size() && are_null(&list[first])) first += 8;
  const bool may_stall = has_seen_failure();
  for (std::size_t i = first; i < list.size(); ++i) {
    if (list[i] == MPI_REQUEST_NULL) continue;
    const request* const found = requests::table().find(bits_of(list[i]));
    if (found == nullptr) fail_element(list, i);
    if (found->active() && (found->ready() || (may_stall && found->is_stalled()))) return i;
  }
  return list.size();
}

/// Concludes every ready request. The caller has found that none before `first` is ready.
void conclude_ready(batch&& results, std::size_t first, int& count, std::span<int> indices) {
  const request_list list = results.list;
  count = first != list.size() || std::ranges::any_of(list, is_active) ? 0 : MPI_UNDEFINED;
  for (std::size_t i = first; i != list.size(); i = next_ready(list, i + 1)) {
    indices[count] = static_cast<int>(i);
    results.add(i, count++);
  }
  results.end();
}

/// Programs count on other libraries giving the lowest ready index. That takes a search from the
/// start in every call, so an array that is longer than this is searched in turn.
constexpr std::size_t longest_searched_from_start = 1024;

/// Where this thread's next search of a long array begins. Going on behind the last request that
/// was finished passes each once when many are ready.
std::size_t& search_start(request_list list) noexcept {
  struct bookmark {
    const MPI_Request* array;
    std::size_t size;
    std::size_t start;
  };
  static constinit thread_local std::array<bookmark, 8> latest_first{};
  auto* const found = std::find_if(
      latest_first.begin(), latest_first.end() - 1,
      [&](const bookmark& each) { return each.array == list.data() && each.size == list.size(); });
  if (found->array != list.data() || found->size != list.size()) {
    *found = {list.data(), list.size(), 0};
  }
  std::rotate(latest_first.begin(), found, found + 1);
  return latest_first.front().start;
}

/// Whether a request is pending. An invalid handle counts as one, and is left to `next_ready`.
bool may_be_pending(request_list list) noexcept {
  return std::ranges::any_of(list, [](MPI_Request handle) {
    if (handle == MPI_REQUEST_NULL) return false;
    const request* const found = requests::table().find(bits_of(handle));
    return found == nullptr || !found->ready();
  });
}

/// Finds a ready request. Requests that are always ready would starve those that need progress, so
/// that is also made in some of the calls that find one.
std::optional<std::size_t> poll_any(request_list list) {
  static constinit thread_local unsigned calls = 0;
  const bool in_turn = list.size() > longest_searched_from_start;
  const bool is_due = !in_turn && ++calls % 16 == 0;
  std::size_t found = is_due ? list.size() : next_ready(list, in_turn ? search_start(list) : 0);
  if (found == list.size()) {
    if (may_be_pending(list)) progress();
    found = next_ready(list, 0);
  }
  return found != list.size() ? std::optional{found} : std::nullopt;
}

/// This is a lambda, and not a function, so that the searches inline it.
constexpr auto active_of = [](MPI_Request handle) -> const request* { return find_active(handle); };

void conclude_one(request_list list, std::optional<std::size_t> chosen, int& index, MPI_Status* to,
                  then action) {
  index = chosen ? static_cast<int>(*chosen) : MPI_UNDEFINED;
  if (action == then::finish && list.size() > longest_searched_from_start) {
    search_start(list) = chosen ? *chosen + 1 : 0;
  }
  chosen ? conclude_single(list[*chosen], to, action) : write_empty(to);
}

}  // namespace

void wait(MPI_Request& handle, MPI_Status* status) {
  conclude_single(handle, status, then::finish);
}

void test(MPI_Request& handle, int& flag, MPI_Status* status, then action) {
  if (is_pending(handle)) progress_for(*find(handle).state());
  flag = is_pending(handle) ? 0 : 1;
  if (flag != 0) return conclude_single(handle, status, action);
  if (has_seen_failure()) report_stall(handle);
}

void wait_all(const char* call, request_list list, MPI_Status* statuses) {
  conclude_all({call, list, statuses, then::finish});
}

void test_all(const char* call, request_list list, int& flag, MPI_Status* statuses, then action) {
  flag = poll_all(list, active_of) ? 1 : 0;
  if (flag != 0) return conclude_all({call, list, statuses, action});
  if (!has_seen_failure() || std::ranges::none_of(list, is_hit_by_fault)) return;
  batch results{call, list, statuses, action};
  for (std::size_t each = 0; each < list.size(); ++each) results.add_if_settled(each);
  results.end();
}

void wait_any(request_list list, int& index, MPI_Status* status) {
  const auto ready = poll_any(list);
  conclude_one(list, ready ? ready : await_any(list, active_of), index, status, then::finish);
}

void test_any(request_list list, int& index, int& flag, MPI_Status* status, then action) {
  const auto ready = poll_any(list);
  if (ready && has_seen_failure() && is_pending(list[*ready])) [[unlikely]] {
    flag = 0;
    index = static_cast<int>(*ready);
    report_stall(list[*ready]);
    index = MPI_UNDEFINED;
    return;
  }
  index = MPI_UNDEFINED;
  flag = ready || std::ranges::none_of(list, is_active) ? 1 : 0;
  if (flag != 0) conclude_one(list, ready, index, status, action);
}

void wait_some(const char* call, request_list list, int& count, std::span<int> indices,
               MPI_Status* statuses) {
  // Without progress here, a request that is always ready would starve the others.
  progress();
  std::size_t first = await_any(list, active_of).value_or(list.size());
  if (has_seen_failure()) first = std::min(first, next_ready(list, 0));
  conclude_ready({call, list, statuses, then::finish}, first, count, indices);
}

void test_some(const char* call, request_list list, int& count, std::span<int> indices,
               MPI_Status* statuses, then action) {
  progress();
  conclude_ready({call, list, statuses, action}, next_ready(list, 0), count, indices);
}

void start(MPI_Request handle) {
  with_request(handle, [](request& found) {
    if (inspecting.checks) note_start(*found.state());
    found.start();
  });
}

void cancel(MPI_Request handle) {
  with_request(handle, [](request& found) { found.cancel(); });
}

void free_request(MPI_Request& handle) {
  find(handle);
  MPI_Request freed = std::exchange(handle, MPI_REQUEST_NULL);
  if (freed == requests::finished()) return send_batched();
  request removed = requests::table().remove(bits_of(freed));
  if (inspecting.checks) note_free(*removed.state());
  on_request(removed, [&] { removed.detach(); });
}

request_list inout::request_array(argument<MPI_Request*> given, int length) {
  const request_list list = elements(given, length);
  for (const MPI_Request& each : list) {
    if (each != requests::finished() && requests::table().find(bits_of(each)) == nullptr &&
        each != MPI_REQUEST_NULL) [[unlikely]] {
      fail_element(list, &each - list.data());
    }
  }
  return list;
}

request_list inout::searched_request_array(argument<MPI_Request*> given, int length) {
  return elements(given, length);
}

request_list in::searched_request_array(argument<const MPI_Request*> given, int length) {
  return inout::searched_request_array({const_cast<MPI_Request*>(given.value), given.name}, length);
}

request_list in::request_array(argument<const MPI_Request*> given, int length) {
  return inout::request_array({const_cast<MPI_Request*>(given.value), given.name}, length);
}

}  // namespace mpixx::capi

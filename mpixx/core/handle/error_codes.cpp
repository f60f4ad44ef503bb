// Hands out error codes, and finds their classes and texts again.
#include "mpixx/core/handle/error_codes.hpp"

#include <algorithm>
#include <climits>
#include <utility>

#include "mpixx/core/base/fail.hpp"

namespace mpixx::detail {
namespace {

/// How far the classes of process failures lie in `errc` beyond their places in an ABI's list.
constexpr int gap = static_cast<int>(errc::proc_failed) - error_codes::standard_classes;

}  // namespace

bool error_codes::is_predefined_class(int number) const {
  return std::ranges::find(classes_, number) != classes_.end();
}

int error_codes::record(errc error_class, std::string message) {
  static_assert(standard_classes <= class_count);
  const std::scoped_lock lock{guard_};
  if (const bool is_failure = is_fault(error_class); is_failure || !has_room_for_codes()) {
    const int number = classes_[static_cast<int>(error_class) - (is_failure ? gap : 0)];
    latest_[std::ranges::find(classes_, number) - classes_.begin()] = std::move(message);
    return number;
  }
  const int slot = std::exchange(next_slot_, (next_slot_ + 1) % remembered);
  recent_[slot] = {classes_[static_cast<int>(error_class)], std::move(message)};
  return first_recorded + class_count * slot + static_cast<int>(error_class);
}

error_codes::entry error_codes::describe(int code) const {
  const std::scoped_lock lock{guard_};
  if (const auto found = std::ranges::find(classes_, code); found != classes_.end()) {
    const auto index = static_cast<int>(found - classes_.begin());
    const std::string general =
        error_category().message(index < standard_classes ? index : index + gap);
    if (latest_[index].empty()) return {code, general};
    return {code, text("{} (most recently in {})", general, latest_[index])};
  }
  if (code == last_predefined_) return {code, "last predefined error code"};
  if (const auto found = added_.find(code); found != added_.end()) return found->second;
  const int error_class = code % class_count;
  if (!has_room_for_codes() || code < first_recorded ||
      code >= first_recorded + class_count * remembered || error_class == 0 ||
      error_class >= standard_classes) {
    fail(errc::arg, "{} is not an error code", code);
  }
  const entry& recent = recent_[(code - first_recorded) / class_count];
  if (recent.error_class == classes_[error_class]) return recent;
  return {classes_[error_class], error_category().message(error_class)};
}

int error_codes::class_of(int code) const { return describe(code).error_class; }

std::string error_codes::text_of(int code) const { return describe(code).text; }

int error_codes::take_number() {
  if (!removed_.empty()) return removed_.extract(removed_.begin()).value();
  const int last = added_.empty() ? last_predefined_ : added_.rbegin()->first;
  if (last == INT_MAX) {
    fail(errc::no_mem, "no number is left for an error class or code: {} are in use",
         added_.size());
  }
  return last + 1;
}

void error_codes::remove(int number) {
  removed_.insert(number);
  added_.erase(number);
}

error_codes::entry& error_codes::added(int code) {
  const auto found = added_.find(code);
  if (found == added_.end()) {
    fail(errc::arg, "{} did not come from MPI_Add_error_class or MPI_Add_error_code", code);
  }
  return found->second;
}

int error_codes::add_class() {
  const std::scoped_lock lock{guard_};
  const int number = take_number();
  added_[number].error_class = number;
  added_classes_.insert(number);
  last_class_ = *added_classes_.rbegin();
  return number;
}

int error_codes::add_code(int error_class) {
  const std::scoped_lock lock{guard_};
  if (error_class == 0 ||
      (!is_predefined_class(error_class) && added(error_class).error_class != error_class)) {
    fail(errc::arg, "{} is not an error class", error_class);
  }
  const int number = take_number();
  added_[number].error_class = error_class;
  if (!is_predefined_class(error_class)) ++added(error_class).codes;
  return number;
}

void error_codes::add_text(int code, std::string_view text) {
  const std::scoped_lock lock{guard_};
  added(code).text = text;
}

void error_codes::remove_class(int error_class) {
  const std::scoped_lock lock{guard_};
  const entry& removed = added(error_class);
  if (removed.error_class != error_class) fail(errc::arg, "{} is a code, not a class", error_class);
  if (removed.codes > 0 || !removed.text.empty()) {
    fail(errc::arg, "class {} still has codes or a string: remove those first", error_class);
  }
  remove(error_class);
  added_classes_.erase(error_class);
  last_class_ = added_classes_.empty() ? last_predefined_ : *added_classes_.rbegin();
}

void error_codes::remove_code(int code) {
  const std::scoped_lock lock{guard_};
  const entry& removed = added(code);
  if (removed.error_class == code) fail(errc::arg, "{} is a class, not a code", code);
  if (!removed.text.empty()) fail(errc::arg, "code {} still has a string: remove it first", code);
  if (!is_predefined_class(removed.error_class)) --added(removed.error_class).codes;
  remove(code);
}

void error_codes::remove_text(int code) {
  const std::scoped_lock lock{guard_};
  std::string& text = added(code).text;
  if (text.empty()) fail(errc::arg, "code {} has no string", code);
  text.clear();
}

}  // namespace mpixx::detail

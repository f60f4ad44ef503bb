// Exchanges errors and arguments among the ranks of a file.
#include "mpixx/core/io/collective/agreement.hpp"

#include <array>
#include <new>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/io/storage/file_system_error.hpp"

namespace mpixx::detail {
namespace {

collective::allreduce largest_of(std::span<std::int64_t> values) noexcept {
  return {.receive = {values.data(), std::ssize(values), state_of(predefined::int64_t)},
          .operation = predefined_reduction::max,
          .in_place = true};
}

}  // namespace

void collective_error::attempt(const std::function<void()>& work) {
  if (failed()) return;
  const auto note = [&](errc error_class, std::int64_t error_number = 0) {
    worst_ = static_cast<std::int64_t>(error_class) << 48 | error_number << 32 | rank_;
    own_ = std::current_exception();
  };
  try {
    work();
  } catch (const file_system_error& problem) {
    note(problem.error_class(), problem.error_number);
  } catch (const error& problem) {
    note(problem.error_class());
  } catch (const std::bad_alloc&) {
    note(errc::no_mem);
  }
}

collective::allreduce collective_error::exchange() noexcept { return largest_of({&worst_, 1}); }

void collective_error::raise(const system_file& file) const {
  raise_own();
  if (!failed()) return;
  const auto error_class = static_cast<errc>(worst_ >> 48);
  const int error_number = static_cast<std::uint16_t>(worst_ >> 32);
  fail(error_class, "rank {} failed on \"{}\": {}", static_cast<std::int32_t>(worst_), file.name(),
       error_number != 0 ? reason_for(error_number) : make_error_code(error_class).message());
}

void run_collectively(comm_state& comm, const system_file& file,
                      const std::function<void()>& work) {
  collective_error outcome{comm.rank};
  outcome.attempt(work);
  collective::run(comm, outcome.exchange());
  outcome.raise(file);
}

void run_collectively(file_state& file, const std::function<void()>& work) {
  run_collectively(file.comm(), file.storage, work);
}

void require_same(comm_state& comm, std::int64_t value, std::string_view what) {
  std::array bounds{value, ~value};
  collective::run(comm, largest_of(bounds));
  if (bounds[0] != ~bounds[1]) {
    fail(errc::not_same, "the ranks differ in {}, which must be the same on all", what);
  }
}

bool holds_for_all(comm_state& comm, bool mine) {
  std::int64_t any_fails = mine ? 0 : 1;
  collective::run(comm, largest_of({&any_fails, 1}));
  return any_fails == 0;
}

}  // namespace mpixx::detail

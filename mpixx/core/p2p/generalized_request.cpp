// Runs a generalized request's callbacks at the moments that the standard names.
#include "mpixx/core/p2p/generalized_request.hpp"

#include <mutex>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/engine/lane.hpp"

namespace mpixx::detail {
namespace {

class generalized_operation final : public operation {
 public:
  explicit generalized_operation(generalized_callbacks callbacks)
      : operation{lane::current}, callbacks_{std::move(callbacks)} {}

  void cancel() override { callbacks_.cancel(done()); }
  void check() override { callbacks_.query(outcome); }
  void retire() override { callbacks_.free(); }

 private:
  generalized_callbacks callbacks_;
};

}  // namespace

request start_generalized(generalized_callbacks callbacks) {
  lane::current->stalls.expect_threads();
  return request{std::make_unique<generalized_operation>(std::move(callbacks))};
}

void complete_generalized(operation& started) {
  if (dynamic_cast<generalized_operation*>(&started) == nullptr || started.done()) {
    fail(errc::request, "this is not a generalized request that has yet to complete");
  }
  {
    const std::scoped_lock held{*started.engine};
    if (started.handler == nullptr) {
      started.complete();
      return;
    }
  }
  // The request was freed. Its callback is the program's code, so it runs here, without the lane.
  const std::unique_ptr<operation> detached{&started};
  detached->retire();
}

}  // namespace mpixx::detail

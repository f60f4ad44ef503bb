// The engine's one use of Asio's reactor, kept here because it is costly to compile.
#include "mpixx/engine/sleeper.hpp"

#include <asio/io_context.hpp>
#include <asio/posix/descriptor.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/steady_timer.hpp>

namespace mpixx::detail {
namespace {

/// Watches a descriptor that something else owns, for one sleep only: while a network descriptor is
/// in an epoll set, every packet that arrives pays for it.
class borrowed_descriptor {
 public:
  borrowed_descriptor(asio::io_context& context, int number) : watched_{context} {
    if (number < 0) return;
    watched_.assign(number);
    watched_.async_wait(asio::posix::descriptor_base::wait_read, [](std::error_code) {});
  }
  borrowed_descriptor(const borrowed_descriptor&) = delete;
  borrowed_descriptor& operator=(const borrowed_descriptor&) = delete;
  ~borrowed_descriptor() { watched_.release(); }

 private:
  asio::posix::stream_descriptor watched_;
};

}  // namespace

struct sleeper::reactor {
  asio::io_context context{ASIO_CONCURRENCY_HINT_UNSAFE};
  asio::steady_timer timer{context};
};

sleeper::sleeper() : reactor_{std::make_unique<reactor>()} {}

sleeper::~sleeper() = default;

void sleeper::sleep(const wake_sources& sources, std::chrono::microseconds limit) {
  asio::io_context& context = reactor_->context;
  // The waits that the last sleep left are cancelled; running their handlers now, and not on
  // waking, keeps them off a message's path.
  reactor_->timer.expires_after(std::min(limit, sources.longest));
  context.restart();
  context.poll();
  context.restart();
  const borrowed_descriptor doorbell{context, sources.doorbell};
  const borrowed_descriptor network{context, sources.network};
  const borrowed_descriptor device_network{context, sources.device_network};
  reactor_->timer.async_wait([](std::error_code) {});
  context.run_one();
}

}  // namespace mpixx::detail

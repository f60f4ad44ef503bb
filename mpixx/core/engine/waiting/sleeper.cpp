// The engine's one use of Asio's reactor, kept here because it is costly to compile.
#include "mpixx/core/engine/waiting/sleeper.hpp"

#include <asio/io_context.hpp>
#include <asio/posix/descriptor.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/steady_timer.hpp>
#include <atomic>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/descriptor.hpp"
#include "mpixx/core/base/system/limits.hpp"
#include "mpixx/core/base/system/thread.hpp"
#include "mpixx/core/shm/doorbell.hpp"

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

/// Linux has no call that waits for a futex and for descriptors, so a thread passes the rings on.
class sleeper::reactor {
 public:
  explicit reactor(doorbell& bell)
      : bell_{bell}, relay_{"mpixx-doorbell", thread_role::passive, [this, heard = bell.rings()] {
                              relay(heard);
                            }} {}
  reactor(const reactor&) = delete;
  reactor& operator=(const reactor&) = delete;
  ~reactor() {
    stopping_ = true;
    bell_.ring();
    relay_.join();
  }

  void sleep(const wake_sources& sources, std::chrono::microseconds limit, std::uint32_t heard) {
    // The waits that the last sleep left are cancelled; running their handlers now, and not on
    // waking, keeps them off a message's path.
    timer_.expires_after(limit);
    context_.restart();
    context_.poll();
    context_.restart();
    if (bell_.rings() != heard) return;
    const borrowed_descriptor network{context_, sources.network};
    const borrowed_descriptor device_network{context_, sources.device_network};
    timer_.async_wait([](std::error_code) {});
    context_.run_one();
  }

 private:
  void relay(std::uint32_t heard) {
    while (!stopping_) {
      bell_.await_ring(heard, std::chrono::hours{24});
      const std::uint32_t rings = bell_.rings();
      // Unlike posting a handler, this needs no memory.
      if (std::exchange(heard, rings) != rings) context_.stop();
    }
  }

  doorbell& bell_;
  asio::io_context context_{1};
  asio::steady_timer timer_{context_};
  std::atomic<bool> stopping_ = false;
  library_thread relay_;
};

sleeper::sleeper(doorbell& bell) noexcept : bell_{bell} {}

sleeper::~sleeper() = default;

void sleeper::release_resources() noexcept { reactor_.reset(); }

void sleeper::sleep(const wake_sources& sources, std::chrono::microseconds limit) {
  limit = std::min(limit, sources.longest);
  if (sources.network < 0) {
    bell_.await_ring(rings_heard_, limit);
  } else {
    sleep_on_network(sources, limit);
  }
  rings_heard_ = bell_.rings();
}

void sleeper::sleep_on_network(const wake_sources& sources, std::chrono::microseconds limit) try {
  constexpr std::size_t descriptors_of_asio = 3;
  if (!reactor_) {
    occupy_closed_streams();
    make_room_for_descriptors(descriptors_of_asio);
    if (!has_spare_descriptors(descriptors_of_asio))
      fail_system("sleep until the network has work");
    reactor_ = std::make_unique<reactor>(bell_);
  }
  reactor_->sleep(sources, limit, rings_heard_);
} catch (const std::bad_alloc&) {
  // The program may free memory soon. Until then, the network is polled after short sleeps.
  bell_.await_ring(rings_heard_, std::min(limit, std::chrono::microseconds{1000}));
}

}  // namespace mpixx::detail

// Transfers that are ordered in a CUDA stream. All of a transfer's GPU work goes into the program's
// stream at once, and the message itself is an ordinary one in pinned memory. So the engine needs
// nothing from the GPU to serve a stream, and no order in which CUDA runs streams can deadlock
// them.
//
//   send:     the stream packs, and calls back; then the message starts
//   receive:  the message is posted now; the stream waits for a word that its arrival sets,
//             unpacks, and calls back
#include "mpixx/gpu/detail/stream_transfer.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>
#include <ranges>
#include <tuple>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/datatype/device/device_view.hpp"
#include "mpixx/core/device/stream_hold.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"
#include "mpixx/core/p2p/addressing.hpp"
#include "mpixx/detail/observed_call.hpp"

namespace mpixx::detail {
namespace {

/// A transfer completes once its message has completed and the stream has called back.
class stream_transfer : public operation, protected completion_handler, stream_listener, task {
 public:
  /// Starts a transfer, and returns the request that owns it.
  static request enqueue(std::unique_ptr<stream_transfer> made) {
    lane& engine = *made->engine;
    // The message comes first, because a launch may block until the stream has reached it.
    made->prepare();
    {
      const std::scoped_lock held{engine};
      engine.helper.start();
      engine.helper.add_watcher();
      made->moving_.emplace();
      made->begin();
    }
    engine.helper.wake();
    try {
      made->fill_stream();
      made->context_.call_back(made->stream_, *made);
    } catch (...) {
      made->cancel();
      const std::scoped_lock held{engine};
      engine.helper.remove_watcher();
      std::ignore = made.release();  // The stream may still use the memory, so it is leaked.
      throw;
    }
    const std::scoped_lock held{engine};
    made->one_less_pending();
    return request{std::move(made)};
  }

 protected:
  stream_transfer(comm_state& comm, const buffer& data, CUstream_st* stream)
      : operation{&comm.engine, comm.context.value()},
        comm_{comm.shared_from_this()},
        stream_{stream},
        context_{context_for(data, stream)},
        data_{context_, data, stream},
        pinned_{
            context_.borrow(device_context::place::pinned, data.size + 2 * sizeof(std::uint32_t))},
        packed_{buffer::of_bytes(pinned_.get(), data.size)} {}

  /// A word of pinned memory behind the data.
  [[nodiscard]] std::uint32_t& spare_word() const noexcept {
    return reinterpret_cast<std::uint32_t*>(
        pinned_.get())[packed_.size / sizeof(std::uint32_t) + 1];
  }

  void start_or_end_job(operation& message) const noexcept {
    try {
      message.start();
    } catch (const std::exception& problem) {
      engine->end_job(problem);
    }
  }

  void one_less_pending() noexcept {
    if (--pending_ != 0) return;
    engine->helper.remove_watcher();
    moving_.reset();
    complete();
  }

  std::shared_ptr<comm_state> comm_;
  CUstream_st* stream_;
  device_context& context_;
  device_view data_;
  lent_memory pinned_;
  buffer packed_;
  int stream_result_ = 0;

 private:
  static device_context& context_for(const buffer& data, CUstream_st* stream) {
    if (data.size != 0 && data.kind != memory_kind::device) {
      fail(errc::buffer,
           "a transfer in a CUDA stream needs data in one allocation of device memory");
    }
    return device_context::of_stream(stream, data.size != 0 ? data.first() : nullptr);
  }

  virtual void prepare() {}
  virtual void fill_stream() = 0;
  // `begin` and `reached` run with the lane held.
  virtual void begin() noexcept {}
  virtual void reached() noexcept = 0;

  /// A stream's callback may neither block nor call CUDA, so it cannot take the lane.
  void stream_reached(int result) noexcept final {
    stream_result_ = result;
    engine->post(*this);
  }

  void run() final {
    reached();
    one_less_pending();
  }

  std::optional<moving_data> moving_;
  int pending_ = 3;  ///< Counts the enqueuing call, the callback and the message.
};

class stream_send final : public stream_transfer {
 public:
  stream_send(comm_state& comm, const buffer& data, CUstream_st* stream, const destination& where)
      : stream_transfer{comm, data, stream}, message_{where.to, where.key, packed_, false} {
    message_.context = context;
    message_.handler = this;
  }

  void cancel() override {
    {
      const std::scoped_lock held{*engine};
      cancelled_ = true;
    }
    message_.cancel();
  }
  void check() override {
    check_stream(stream_result_);
    message_.check();
  }

 private:
  void fill_stream() override {
    if (packed_.size != 0)
      device_view{context_, packed_, stream_}.start_update(0, data_, 0, packed_.size);
  }

  void reached() noexcept override {
    if (cancelled_ || stream_result_ != 0) return one_less_pending();
    start_or_end_job(message_);
  }

  void completed(operation& /*message*/) noexcept override { one_less_pending(); }

  send_operation message_;
  bool cancelled_ = false;
};

class stream_receive final : public stream_transfer {
 public:
  stream_receive(comm_state& comm, const buffer& data, CUstream_st* stream, const envelope& pattern)
      : stream_transfer{comm, data, stream},
        message_{comm.routed_message_lane(), pattern, packed_} {
    message_.handler = this;
  }

  void cancel() override { message_.cancel(); }
  void check() override {
    check_stream(stream_result_);
    message_.check();
    const status& got = message_.outcome;
    if (got.bytes == packed_.size || got.cancelled) return;
    fail(errc::count,
         "rank {} sent {} bytes with tag {}, and the receive in a CUDA stream is for {}\n"
         "  the stream cannot learn a message's size, so the two must be equal",
         got.source, got.bytes, got.tag, packed_.size);
  }

 private:
  void prepare() override {
    load_kernels(context_);  // Loading may wait for all streams.
    context_.prepare_to_wait_in(stream_);
    spare_word() = 0;
    hold_.emplace();
    const std::scoped_lock held{*engine};
    engine->wait_until([] { return !stream_hold::provider_is_busy(); });
  }

  void fill_stream() override {
    context_.wait_in(stream_, spare_word());
    if (packed_.size != 0) data_.start_update(0, {context_, packed_}, 0, packed_.size);
  }

  void begin() noexcept override { start_or_end_job(message_); }

  // A stream that has failed calls back before the message has arrived. The message is still
  // awaited, so that it cannot match a later receive.
  void reached() noexcept override {}

  void completed(operation& /*message*/) noexcept override {
    std::fill(pinned_.get() + message_.outcome.bytes, pinned_.get() + packed_.size, std::byte{});
    // The GPU reads the data only after it has seen this store.
    std::atomic_ref{spare_word()}.store(1, std::memory_order_release);
    hold_.reset();
    one_less_pending();
  }

  receive_operation message_;
  std::optional<stream_hold> hold_;
};

}  // namespace

struct stream_transfers::queue : std::deque<request> {};

stream_transfers::stream_transfers(CUstream_st* stream)
    : stream_{stream}, pending_{std::make_shared<queue>()} {}

void stream_transfers::send(comm_state& comm, const buffer& data, int to, int tag) {
  const observed_call seen{"stream_queue::send", data.size};
  finish_ready();
  if (!check_destination(comm, to, tag)) return;
  const destination where = [&] {
    const std::scoped_lock held{comm.routed_message_lane()};
    return destination{comm, to, tag};
  }();
  pending_->push_back(
      stream_transfer::enqueue(std::make_unique<stream_send>(comm, data, stream_, where)));
}

void stream_transfers::receive(comm_state& comm, const buffer& data, int from, int tag) {
  const observed_call seen{"stream_queue::receive", data.size};
  finish_ready();
  if (!check_source(comm, from, tag)) return;
  pending_->push_back(stream_transfer::enqueue(
      std::make_unique<stream_receive>(comm, data, stream_, pattern_for(comm, from, tag))));
}

void stream_transfers::finish_oldest() {
  request oldest = std::move(pending_->front());
  pending_->pop_front();
  oldest.wait();
}

void stream_transfers::finish_ready() {
  while (!pending_->empty() && pending_->front().ready()) finish_oldest();
}

void stream_transfers::wait() {
  while (!pending_->empty()) finish_oldest();
}

// All transfers are cancelled before any is waited for, newest first, so that no later send starts.
stream_transfers::~stream_transfers() {
  try {
    if (std::uncaught_exceptions() == 0) wait();
    for (request& each : *pending_ | std::views::reverse) each.cancel();
  } catch (const std::exception& problem) {
    lane::current->end_job(problem);
  }
}

}  // namespace mpixx::detail

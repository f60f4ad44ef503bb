// The part of `fabric_link` that repeats the first datagrams; see `fabric_link::keeps_copies_`.
#include <chrono>
#include <memory>
#include <utility>
#include <vector>

#include "mpixx/core/net/fabric_link.hpp"
#include "mpixx/core/net/provider_call.hpp"

namespace mpixx::detail {
namespace {

/// A peer that has just accepted a connection answers well within this time.
constexpr std::chrono::milliseconds time_to_answer{20};

class repeated_datagram final : public fabric_send {
 public:
  repeated_datagram(fabric_link& path, endpoint& port, std::vector<std::byte> bytes)
      : path_{path}, port_{port}, bytes_{std::move(bytes)}, memory_{port.register_memory(bytes_)} {}

  bool try_post() override {
    return port_.taken(call_provider(fi_send, port_.get(), bytes_.data(), bytes_.size(),
                                     memory_.descriptor(), path_.address(), context()),
                       "fi_send");
  }
  void completed(std::size_t /*bytes*/) override { delete this; }
  void dropped() override { delete this; }
  bool failed(int /*code*/, const error& problem) override {
    const std::unique_ptr<repeated_datagram> self{this};
    return path_.tolerate_loss(problem);
  }

 private:
  fabric_link& path_;
  const endpoint& port_;
  std::vector<std::byte> bytes_;
  registration memory_;
};

}  // namespace

void fabric_link::on_first_signal(signal what, std::string_view record) {
  if (!may_lend_memory()) setup_.newly_connected.push_back(this);
  if (what == signal::address) locate(address_record::from(record));
  if (what == signal::answer) copies_.clear();
  send_copies();
  if (sent_ == 0 && setup_.port.hides_connections()) send_signal(signal::answer);
}

void fabric_link::keep_copy(std::span<const std::byte> datagram) {
  copies_.emplace_back(datagram.begin(), datagram.end());
  if (copies_.size() != 1) return;
  first_copied_ = retry_pace::clock::now();
  // The two ends should not connect at once again.
  next_repeat_ = first_copied_ + (setup_.self < other() ? 2 : 3) * time_to_answer;
  setup_.unanswered.push_back(this);
}

std::optional<retry_pace::clock::time_point> fabric_link::repeat_if_unanswered(
    retry_pace::clock::time_point now) {
  if (copies_.empty()) return std::nullopt;
  if (now < next_repeat_) return next_repeat_;
  if (waiting_.empty()) {
    waiting_.push(*new repeated_datagram{*this, setup_.port, copies_.front()});
    list_as_unflushed();
  }
  return next_repeat_ = now + (now - first_copied_);
}

void fabric_link::send_copies() {
  keeps_copies_ = false;
  for (std::vector<std::byte>& each : std::exchange(copies_, {})) {
    waiting_.push(*new repeated_datagram{*this, setup_.port, std::move(each)});
    list_as_unflushed();
  }
}

void fabric_link::drop_unposted_copies() {
  while (!waiting_.empty() && dynamic_cast<repeated_datagram*>(&waiting_.front()) != nullptr) {
    waiting_.pop().dropped();
  }
}

}  // namespace mpixx::detail

// Serves and follows bulletins. An address is FIRST/COUNT/PORT. Ports block, so threads accept and
// connect, and hand their sockets to the event loop.
#include "mpixx/core/boot/wire/bulletin.hpp"

#include <asio/post.hpp>
#include <chrono>
#include <thread>

#include "mpixx/core/base/system/limits.hpp"

namespace mpixx::detail {
namespace {

using namespace std::chrono_literals;

struct bulletin_address {
  explicit bulletin_address(std::string_view written) {
    const std::vector<std::string_view> parts = parts_of(written, '/');
    if (parts.size() == 3) {
      first_rank = parse_integer(parts[0]).value_or(-1);
      ranks = parse_integer(parts[1]).value_or(0);
      port = parts[2];
    }
    if (first_rank < 0 || ranks < 1) fail(errc::port, "{:.40?} is no bulletin's address", written);
  }

  int first_rank = 0;
  int ranks = 0;
  std::string_view port;
};

std::string line_for(int rank, bulletin::fate now) {
  return text("cmd={} rank={}", now == bulletin::fate::left ? "left" : "failed", rank);
}

}  // namespace

descriptor connect_to_bulletin(std::string_view address) {
  make_room_for_descriptors(16);
  descriptor socket = connect_to_port(bulletin_address{address}.port, host_timeout());
  watch_for_loss(socket.get());
  return socket;
}

bulletin::~bulletin() {
  if (!port_) return;
  is_closing_ = true;
  port_->close();
  acceptor_.join();
  // A follower would take a rank for failed if it missed the line that says it has left.
  const deadline end = deadline::clock::now() + host_timeout();
  for (const auto& each : followers_) each->flush(end);
}

std::string bulletin::address() {
  if (!port_) {
    port_.emplace(true);
    acceptor_ = {"mpixx-bulletin", thread_role::passive, [this] { accept_callers(); }};
  }
  return text("{}/{}/{}", first_rank_, fates_.size(), port_->name());
}

void bulletin::accept_callers() {
  while (!is_closing_) {
    try {
      make_room_for_descriptors(16);
      asio::post(events_, [this, socket = port_->accept()]() mutable { greet(std::move(socket)); });
    } catch (const error&) {
      // With no descriptor to spare, a caller waits in the backlog until one is free.
      if (!is_closing_) std::this_thread::sleep_for(100ms);
    }
  }
}

void bulletin::greet(descriptor socket) {
  const auto made = std::make_shared<line_link>(events_, std::move(socket));
  line_link& caller = *made;
  const auto on_line = [this, &caller](const pmi_message& line) {
    if (line.at("cmd") != "follow") {
      return on_other_caller_ ? on_other_caller_(caller.shared_from_this(), line) : caller.close();
    }
    followers_.insert(caller.shared_from_this());
    for (int rank = first_rank_; const fate each : fates_) {
      if (each != fate::running) caller.send(line_for(rank, each));
      ++rank;
    }
    caller.send("cmd=following");
  };
  caller.listen(on_line, [this, &caller](auto) { followers_.erase(caller.shared_from_this()); });
}

void bulletin::post(int rank, fate now) {
  if (std::exchange(fates_[rank - first_rank_], now) == now || now == fate::running) return;
  for (const auto& each : followers_) each->send(line_for(rank, now));
}

bulletin_follower::~bulletin_follower() {
  for (auto& [address, each] : subscriptions_) each.connector.join();
}

void bulletin_follower::follow(std::uint32_t job, const std::string& address,
                               outcome_handler on_outcome) {
  if (const auto known = subscriptions_.find(address); known != subscriptions_.end()) {
    if (known->second.waiting.empty()) return on_outcome("");
    return known->second.waiting.push_back(std::move(on_outcome));
  }
  const bulletin_address range{address};
  const entry source =
      subscriptions_
          .emplace(address, subscription{{job, range.first_rank}, std::vector<bool>(range.ranks)})
          .first;
  source->second.waiting.push_back(std::move(on_outcome));
  const auto connect = [this, source] {
    descriptor socket;
    std::string problem;
    try {
      socket = connect_to_bulletin(source->first);
    } catch (const error& refusal) {
      problem = refusal.what();
    }
    asio::post(events_, [this, source, socket = std::move(socket), problem]() mutable {
      listen(source, std::move(socket), problem);
    });
  };
  source->second.connector = {"mpixx-follow", thread_role::working, connect};
}

void bulletin_follower::listen(entry source, descriptor socket, const std::string& problem) {
  source->second.connector.join();
  if (!socket) return end(source, problem);
  const auto link = std::make_shared<line_link>(events_, std::move(socket));
  link->listen([this, source](const pmi_message& line) { take(source->second, line); },
               [this, source](std::error_code cause) {
                 after_fencing(events_, cause, [this, source] { end(source, "it has hung up"); });
               });
  link->send("cmd=follow");
}

void bulletin_follower::take(subscription& source, const pmi_message& line) {
  const std::string_view command = line.at("cmd");
  if (command == "following") {
    for (const outcome_handler& each : std::exchange(source.waiting, {})) each("");
    return;
  }
  const int rank = line.number("rank");
  const auto index = static_cast<std::size_t>(rank) - source.first.rank;
  if (index >= source.has_gone.size()) fail(errc::other, "rank {} is not of this bulletin", rank);
  source.has_gone[index] = true;
  pass_on(
      {{source.first.job, rank}, command == "left" ? notice::kind::left : notice::kind::failed});
}

// A bulletin that was never reached may only be behind a firewall, which proves no failure.
void bulletin_follower::end(entry source, const std::string& problem) {
  const subscription ended = std::move(subscriptions_.extract(source).mapped());
  for (const outcome_handler& each : ended.waiting) each(problem);
  if (!ended.waiting.empty()) return;
  for (process_id who = ended.first; const bool has_gone : ended.has_gone) {
    if (!has_gone) pass_on({who, notice::kind::failed});
    ++who.rank;
  }
}

/// What arrives together is passed on together.
void bulletin_follower::pass_on(notice news) {
  news_.push_back(news);
  if (news_.size() == 1) asio::post(events_, [this] { on_news_(std::exchange(news_, {})); });
}

}  // namespace mpixx::detail

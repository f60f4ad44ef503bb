// How one job hears of the processes of another that fail or leave.
//
// A *bulletin* is a port that speaks for a range of one job's ranks. Our mpiexec has one for its
// whole job, and follows those of other jobs for all its ranks, so two jobs need one connection
// each way. A process that another launcher has started does both for itself alone.
//
//   follower  cmd=follow
//   bulletin  cmd=left rank=R, or cmd=failed rank=R   for each rank that has gone, and each later
//   one bulletin  cmd=following                           once, after those that had gone already
//
// When the connection ends, every rank that has not been named has failed.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "mpixx/core/boot/wire/line_link.hpp"
#include "mpixx/core/boot/wire/notice_log.hpp"
#include "mpixx/core/boot/wire/port.hpp"

namespace mpixx::detail {

/// Blocks until the owner of a bulletin has accepted. The connection ends if its host falls silent.
descriptor connect_to_bulletin(std::string_view address);

/// Only the thread of the event loop uses this class, and the next.
class bulletin {
 public:
  using caller_handler =
      std::function<void(const std::shared_ptr<line_link>& caller, const pmi_message& first_line)>;

  /// `on_other_caller` gets the connections that begin with another line than a follower's.
  bulletin(asio::io_context& events, int first_rank, int ranks, caller_handler on_other_caller = {})
      : events_{events},
        first_rank_{first_rank},
        fates_(ranks),
        on_other_caller_{std::move(on_other_caller)} {}
  bulletin(const bulletin&) = delete;
  bulletin& operator=(const bulletin&) = delete;
  ~bulletin();

  /// Gives one word, which `contact` has room for. The first call opens the port.
  [[nodiscard]] std::string address();
  enum class fate : std::uint8_t { running, failed, left };
  void post(int rank, fate now);

 private:
  void accept_callers();
  void greet(descriptor socket);

  asio::io_context& events_;
  int first_rank_;
  std::vector<fate> fates_;
  caller_handler on_other_caller_;
  std::set<std::shared_ptr<line_link>> followers_;
  std::optional<listening_port> port_;
  std::atomic<bool> is_closing_ = false;
  library_thread acceptor_;
};

class bulletin_follower {
 public:
  /// `problem` is empty if the bulletin is being followed.
  using outcome_handler = std::function<void(const std::string& problem)>;

  bulletin_follower(asio::io_context& events, notice_handler on_news)
      : events_{events}, on_news_{std::move(on_news)} {}
  bulletin_follower(const bulletin_follower&) = delete;
  bulletin_follower& operator=(const bulletin_follower&) = delete;
  ~bulletin_follower();

  /// Connects to a bulletin of the job with this id, unless that has been done before.
  void follow(std::uint32_t job, const std::string& address, outcome_handler on_outcome);

 private:
  struct subscription {
    process_id first;
    std::vector<bool> has_gone;
    std::vector<outcome_handler> waiting{};  ///< This is empty once the bulletin has answered.
    library_thread connector{};
  };
  using entry = std::map<std::string, subscription>::iterator;

  void listen(entry source, descriptor socket, const std::string& problem);
  void take(subscription& source, const pmi_message& line);
  void end(entry source, const std::string& problem);
  void pass_on(notice news);

  asio::io_context& events_;
  notice_handler on_news_;
  std::map<std::string, subscription> subscriptions_;
  std::vector<notice> news_;
};

}  // namespace mpixx::detail

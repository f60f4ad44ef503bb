// The processes of other jobs that a lane has met, by spawning or connecting.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/transport/contact.hpp"

namespace mpixx::detail {

/// Everything here is used with the lane held.
class other_jobs {
 public:
  /// Whether this process has an open port. Any thread may ask.
  static inline constinit std::atomic<bool> may_connect = false;

  explicit other_jobs(lane& engine);
  /// Made on first use.
  static other_jobs& of(lane& engine);

  [[nodiscard]] static bool have_been_met(const lane& engine) noexcept {
    return engine.others != nullptr;
  }
  /// Whether a communicator of this process still reaches one of them.
  [[nodiscard]] bool any_is_connected() const noexcept;

  /// `with_network` opens the network, if this job had no need of it. The helper must then be
  /// woken. A job that survives failures names its bulletin even without `with_bulletin`.
  contact own_contact(bool with_network, bool with_bulletin = false);
  /// Neither process may send before both have done this.
  void introduce(const contact& other);

  peer& peer_of(process_id other);

  /// Now and then, lets go of the local processes that have ended. A connected one that died ends
  /// this job, unless the job survives failures.
  void review() noexcept;
  /// Returns when other jobs have taken what this process has sent. It waits for none to finalize.
  void say_farewell();

 private:
  using clock = std::chrono::steady_clock;

  struct acquaintance {
    std::uint64_t signature = 0;
    bool beside = false;
    bool closing = false;  ///< It will post no more receives.
  };

  void introduce_beside(const contact& other);
  static void on_farewell(peer& from, const packet_header& header, std::span<const std::byte>);

  lane& engine_;
  std::map<process_id, acquaintance> known_;
  std::vector<process_id> watched_;
  std::set<std::string> followed_;  ///< These are the addresses of bulletins.
  clock::time_point next_review_;
};

}  // namespace mpixx::detail

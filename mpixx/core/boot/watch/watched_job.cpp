// Puts a `rank_watch` beside a launcher's client, and keeps each launcher from ending a job that
// should survive.
#include "mpixx/core/boot/watch/watched_job.hpp"

#include <atomic>
#include <csignal>
#include <map>
#include <mutex>
#include <utility>

#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/boot/watch/rank_watch.hpp"
#include "mpixx/core/boot/wire/name_table.hpp"

namespace mpixx::detail {
namespace {

/// Hydra's -disable-auto-cleanup sends SIGUSR1 to every rank when one ends, also after
/// MPI_Finalize.
void ignore_signal_of_hydra() {
  struct sigaction now{};
  if (::sigaction(SIGUSR1, nullptr, &now) == 0 && now.sa_handler == SIG_DFL) {
    std::signal(SIGUSR1, SIG_IGN);
  }
}

class watched_job final : public job {
 public:
  explicit watched_job(std::unique_ptr<job> client) : client_{std::move(client)} {
    rank_ = client_->rank();
    size_ = client_->size();
    name_ = client_->name();
    local_ranks_.assign(client_->local_ranks().begin(), client_->local_ranks().end());
    if (!survives()) return;
    const bool is_hydra = !environment_value("MPI_LOCALNRANKS").empty();
    if (is_hydra) ignore_signal_of_hydra();
    parts_early_ = is_hydra || name_.starts_with("slurm.pmix.");
    if (parts_early_) static_cast<void>(client_->machine_of(0));
  }

  int program_number() override { return program_number_; }
  [[nodiscard]] pid_t launcher_process() const override { return client_->launcher_process(); }
  [[nodiscard]] bool has_own_network() const override { return client_->has_own_network(); }

  void publish(std::string_view key, std::string_view bytes) override {
    if (parts_early_ && has_entered_) return;  // Only other jobs need it, and they get it directly.
    client_->publish(key, bytes);
    if (!has_entered_) copies_.try_emplace(std::string{key});
  }

  std::optional<std::string> look_up(int rank, std::string_view key) override {
    if (!parts_early_) return client_->look_up(rank, key);
    if (!has_parted_) return std::nullopt;
    const auto found = copies_.find(key);
    return found != copies_.end() ? found->second[rank] : std::nullopt;
  }

  // A client of PMI-1 that has published something enters its barrier now, and spreads nothing
  // later. In a job that survives, every rank must take part from the start.
  void announce_ready() override {
    if (survives()) return enter_world();
    if (!copies_.empty()) watch_.emplace(*this);
    client_->announce_ready();
  }

  void enter_world() override {
    if (has_entered_) return;
    if (!watch_) watch_.emplace(*this);
    has_entered_ = true;
    client_->announce_ready();
    client_->enter_world();
    if (handler_) watch_->tell(handler_);
    watch_->start([this] { await_launcher(); });
  }

  void await_all_ready() override {
    await_launcher();
    if (has_entered_) watch_->await_lifelines();
  }

  void barrier() override {
    await_launcher();
    if (has_entered_ && !survives()) watch_->await_lifelines();
    survives() ? watch_->barrier() : client_->barrier();
  }

  void watch_departures(const departure_handler& handler) override {
    handler_ = handler;
    if (has_entered_) watch_->tell(handler);
  }

  pmi_message request_name_service(const pmi_message& request) override {
    return parts_early_ ? pmi_message{name_table::refusal_of(request)}
                        : client_->request_name_service(request);
  }

 private:
  /// Slurm's PMIx plug-in and Hydra end the job when a connected client dies. So a rank of a job
  /// that survives copies what the others have published, and disconnects.
  void await_launcher() {
    const std::scoped_lock held{launcher_mutex_};
    if (all_are_ready_) return;
    client_->await_all_ready();
    if (parts_early_) {
      for (auto& [key, values] : copies_) {
        for (int rank = 0; rank < size_; ++rank) values.push_back(client_->look_up(rank, key));
      }
      client_->leave();
      has_parted_ = true;
    }
    all_are_ready_ = true;
  }

  std::vector<int> find_machines() override {
    std::vector<int> machines(size_);
    for (int rank = 0; rank < size_; ++rank) machines[rank] = client_->machine_of(rank);
    return machines;
  }

  void report_leaving() override {
    if (has_entered_) watch_->leave();
    client_->leave();
  }

  void report_rejoining() override {
    if (!parts_early_) client_->rejoin();
  }

  void request_abort(int status) override {
    if (watch_) watch_->abort(status);
    if (!client_->has_left()) client_->abort(status);
  }

  std::unique_ptr<job> client_;
  int program_number_ = client_->program_number();
  bool parts_early_ = false;
  bool has_entered_ = false;
  departure_handler handler_;
  std::mutex launcher_mutex_;
  bool all_are_ready_ = false;
  std::atomic<bool> has_parted_ = false;
  /// This has the keys that were published at the start. If the rank parts early, each comes with
  /// every rank's value.
  std::map<std::string, std::vector<std::optional<std::string>>, std::less<>> copies_;
  std::optional<rank_watch> watch_;
};

}  // namespace

std::unique_ptr<job> with_rank_watch(std::unique_ptr<job> client) {
  if (client->size() == 1) return client;
  return std::make_unique<watched_job>(std::move(client));
}

}  // namespace mpixx::detail

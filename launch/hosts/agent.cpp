// The agent decides nothing and reads no PMI line: it starts, relays, signals and reports. When its
// control connection ends it exits, and the kernel kills its ranks.
#include "launch/hosts/agent.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>

#include "launch/hosts/control_link.hpp"
#include "launch/hosts/host_starter.hpp"
#include "launch/hosts/invitation.hpp"
#include "launch/output/terminal_relay.hpp"
#include "launch/starting/local_ranks.hpp"
#include "launch/starting/signals.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/boot/wire/network.hpp"
#include "mpixx/core/boot/wire/port.hpp"
#include "mpixx/core/boot/wire/protocol.hpp"

namespace mpixx::launch {
namespace {

using detail::descriptor;

descriptor open_channel(const detail::pmi_message& invitation, agent_channel channel,
                        const std::string& hardware = "") {
  const std::string_view port = invitation.at("port");
  try {
    descriptor made = detail::connect_to_port(port, detail::host_timeout());
    // Output may stand still for as long as its reader likes.
    if (channel == agent_channel::control) detail::watch_for_silence(made.get());
    if (channel == agent_channel::pulse) detail::watch_for_loss(made.get());
    detail::exchange_messages(
        made.get(),
        detail::text("host={} channel={} identity={} machine={}", invitation.at("host"),
                     static_cast<int>(channel), host_identity(), hardware),
        std::chrono::steady_clock::now() + detail::host_timeout());
    return made;
  } catch (const error& problem) {
    detail::fail(
        errc::other,
        "{} cannot connect back to mpiexec: {}\n"
        "  hosts need a network with no firewall between them; MPIXX_INTERFACE chooses the network",
        detail::host_name(), problem.what());
  }
}

class agent final : rank_listener {
 public:
  agent(descriptor control, descriptor output, descriptor pulse)
      : control_number_{control.get()},
        output_connection_{std::move(output)},
        link_{events_, std::move(control), [this](const frame& each) { on_frame(each); },
              [this](std::error_code) { end(); }} {
    share_.survives = bool{pulse};
    if (pulse)
      pulse_.emplace(events_, std::move(pulse), [](const frame&) {}, [this](auto) { end(); });
  }

  void run() { events_.run(); }

 private:
  [[noreturn]] void end() {
    ranks_.kill_wrapped_programs();
    ::_exit(finishing_ ? 0 : 1);
  }

  void on_frame(const frame& each) {
    const std::string bytes{each.bytes};
    switch (each.kind) {
      case frame_kind::folder:
        folder_ = bytes.substr(0, bytes.find('\0'));
        share_.programs.emplace_back().directory = bytes.substr(folder_.size() + 1);
        return;
      case frame_kind::argument:
        return share_.programs.at(each.number).command.push_back(bytes);
      case frame_kind::variable:
      case frame_kind::fallback: {
        const std::string name = bytes.substr(0, bytes.find('='));
        if (each.kind == frame_kind::fallback && std::getenv(name.c_str()) != nullptr) return;
        share_.programs.at(each.number).environment[name] = bytes.substr(name.size() + 1);
        return;
      }
      case frame_kind::rank:
        return share_.ranks.push_back(
            {each.number, std::stoi(bytes), numbers_in(bytes.substr(bytes.find(' ') + 1))});
      case frame_kind::start:
        share_.job_size = each.number;
        share_.input_rank = std::stoi(bytes);
        return start();
      case frame_kind::signal:
        return ranks_.signal(each.number);
      case frame_kind::pmi:
        return ranks_.send(each.number, bytes);
      case frame_kind::notices: {
        std::vector<detail::notice> news(bytes.size() / sizeof(detail::notice));
        bytes.copy(reinterpret_cast<char*>(news.data()), std::span{news}.size_bytes());
        return ranks_.tell(news);
      }
      case frame_kind::table:
        table_ += bytes;
        if (bytes.empty()) ranks_.share_table(each.number, std::exchange(table_, {}));
        return;
      case frame_kind::finish:
        if (!bytes.empty()) ranks_.cut_lifeline();
        finishing_ = true;
        // The agent stays until mpiexec hangs up: after some minutes the kernel drops what a closed
        // socket has not yet sent.
        return output_.finish(std::chrono::milliseconds{each.number}, "",
                              [this](bool) { ::shutdown(output_connection_.get(), SHUT_WR); });
      default:
        return;
    }
  }

  void start() {
    const auto give_up = [this](int status, const char* cause) {
      ranks_.cut_lifeline();
      link_.send({frame_kind::failed, status, cause});
    };
    try {
      const bool folder_matters = std::ranges::any_of(share_.ranks, [&](const auto& each) {
        return !share_.programs.at(each.program).directory.starts_with('/');
      });
      if (::chdir(folder_.c_str()) != 0 && folder_matters) {
        detail::fail_system(detail::text("run in the folder {:?} (-wdir names another)", folder_));
      }
      const auto ranks = static_cast<int>(share_.ranks.size());
      reserve_descriptors(ranks, share_.survives ? ranks : 0);
      share_.tell_address(detail::socket_address::of(control_number_));
      ranks_.start(share_, input_.source());
    } catch (const unrunnable& problem) {
      give_up(problem.status, problem.what());
    } catch (const std::exception& problem) {
      give_up(1, problem.what());
    }
    output_.start();
    input_.start();
  }

  void on_start(int rank, pid_t process, const std::string& executable) override {
    link_.send({frame_kind::started, rank, detail::text("{} {}", process, executable)});
  }
  void on_bytes(int rank, std::string_view bytes) override {
    link_.send({frame_kind::pmi, rank, bytes});
  }
  void on_end(int rank, int how) override {
    link_.send({frame_kind::ended, rank, std::to_string(how)});
  }
  void on_program_end(int rank, int run) override {
    link_.send({frame_kind::program_ended, rank, std::to_string(run)});
  }

  /// The end of a login, which SIGHUP reports, is not the end of the job.
  void on_signal(int number) {
    if (number == SIGCHLD) ranks_.reap();
    if (number == SIGTERM || number == SIGINT) ranks_.signal(number);
  }

  asio::io_context events_{1};
  signal_watch signals_{events_, [this](int number) { on_signal(number); }};
  int control_number_;
  descriptor output_connection_;
  control_link link_;
  std::optional<control_link> pulse_;
  output_relay output_{output_connection_};
  terminal_relay input_{true};
  local_ranks ranks_{events_, *this, output_};
  std::string folder_;
  std::string table_;
  host_share share_;
  bool finishing_ = false;
};

}  // namespace

int run_agent(std::span<const std::string> arguments) {
  const auto invited = read_invitation(arguments);
  if (!invited) return 0;
  const detail::pmi_message& invitation = *invited;
  ::setenv("MPIXX_HOST_TIMEOUT", std::string{invitation.at("timeout")}.c_str(), 1);
  descriptor control = open_channel(invitation, agent_channel::control, machine{}.description());
  descriptor output = open_channel(invitation, agent_channel::output);
  descriptor pulse =
      invitation.find("survive") ? open_channel(invitation, agent_channel::pulse) : descriptor{};
  ::dup2(open_channel(invitation, agent_channel::input).get(), STDIN_FILENO);
  ::fcntl(STDIN_FILENO, F_SETFL, 0);
  agent{std::move(control), std::move(output), std::move(pulse)}.run();
  return 1;
}

}  // namespace mpixx::launch

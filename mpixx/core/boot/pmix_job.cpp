// The PMIx client. The first fence brings all published values to each host. Without it, as under
// sessions alone, a value travels only to those who look it up.
#include "mpixx/core/boot/pmix_job.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <future>
#include <map>
#include <vector>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/base/system/shared_library.hpp"
#include "mpixx/core/boot/pmix_abi.hpp"
#include "mpixx/core/boot/wire/name_table.hpp"

#define PMIX(name) MPIXX_FUNCTION_OF(libpmix, PMIx_##name)

namespace mpixx::detail {
namespace {

// PMIx's own plug-ins expect its symbols to be global.
constinit shared_library libpmix{"libpmix.so.2", RTLD_LAZY | RTLD_GLOBAL,
                                 "mpixx cannot join this launch without PMIx",
                                 "add the folder that holds libpmix.so.2 to LD_LIBRARY_PATH"};

static_assert(sizeof(pmix_value_t) == 32 && sizeof(pmix_info_t) == 552 &&
              sizeof(pmix_pdata_t) == 808);

void check(pmix_status_t result, std::string_view action) {
  if (result == PMIX_SUCCESS) return;
  fail(errc::other, "cannot {}: {}", action, PMIX(Error_string)(result));
}

pmix_value_t holding(std::string& string) {
  return {.type = PMIX_STRING, .data = {.string = string.data()}};
}

/// Gives a string or a number as text, and frees the string that PMIx has allocated.
std::string take_text(const pmix_value_t& value) {
  if (value.type == PMIX_UINT32) return std::to_string(value.data.uint32);
  if (value.type != PMIX_STRING || value.data.string == nullptr) return {};
  const std::unique_ptr<char, void (*)(void*)> owner{value.data.string, std::free};
  return owner.get();
}

/// Tells a wrapper script, which has the rank's variables too, from the launcher, which has not.
bool is_part_of_a_rank(pid_t process) {
  std::ifstream variables{text("/proc/{}/environ", process)};
  for (std::string each; std::getline(variables, each, '\0');) {
    if (each.starts_with("PMIX_RANK=")) return true;
  }
  return false;
}

pid_t parent_of(pid_t process) {
  std::ifstream status{text("/proc/{}/status", process)};
  pid_t parent = 0;
  for (std::string word; status >> word;) {
    if (word == "PPid:" && status >> parent) break;
  }
  return parent;
}

class pmix_job final : public job {
 public:
  pmix_job() {
    check(PMIX(Init)(&self_, nullptr, 0), "join the launch that PMIX_NAMESPACE names");
    rank_ = static_cast<int>(self_.rank);
    name_ = self_.nspace;
    size_ = parse_integer(get(PMIX_RANK_WILDCARD, "pmix.job.size")).value_or(0);
    const std::string peers = get(PMIX_RANK_WILDCARD, "pmix.lpeers");
    local_ranks_.clear();
    for (const std::string_view peer : parts_of(peers, ',')) {
      local_ranks_.push_back(parse_integer(peer).value_or(-1));
    }
    std::ranges::sort(local_ranks_);
    if (!std::ranges::binary_search(local_ranks_, rank()) || local_ranks_.front() < 0 ||
        local_ranks_.back() >= size_) {
      fail(errc::other, "PMIx says that rank {} of {} runs beside the ranks {:.200?}", rank(),
           size_, peers);
    }
  }

  int program_number() override try {
    return parse_integer(get(self_.rank, "pmix.appnum")).value_or(0);
  } catch (const error&) {
    return 0;  // A launcher with one program need not say.
  }

  void publish(std::string_view key, std::string_view bytes) override {
    std::string digits = to_hex(bytes);
    pmix_value_t value = holding(digits);
    check(PMIX(Put)(PMIX_GLOBAL, text("mpixx.{}", key).c_str(), &value), "put to PMIx");
    check(PMIX(Commit)(), "commit to PMIx");
  }

  /// PMIx itself waits until the rank has published.
  std::optional<std::string> look_up(int rank, std::string_view key) override {
    return from_hex(get(rank, text("mpixx.{}", key)));
  }

  // Slurm ends a job in which a fence stays open for minutes, so C sessions alone enter none.
  void enter_world() override {
    if (first_fence_.valid()) return;
    first_fence_ = first_fence_ended_.get_future().share();
    const auto ended = [](pmix_status_t result, void* promise) {
      static_cast<std::promise<pmix_status_t>*>(promise)->set_value(result);
    };
    const pmix_status_t result =
        PMIX(Fence_nb)(nullptr, 0, &collect_, 1, ended, &first_fence_ended_);
    if (result == PMIX_SUCCESS) return;
    // In any other case PMIx will not call back.
    ended(result == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : result, &first_fence_ended_);
  }

  void await_all_ready() override {
    if (first_fence_.valid()) check(first_fence_.get(), "pass PMIx's fence");
  }

  void barrier() override {
    await_all_ready();
    check(PMIX(Fence)(nullptr, 0, nullptr, 0), "pass PMIx's fence");
  }

  [[nodiscard]] pid_t launcher_process() const override {
    pid_t ancestor = ::getppid();
    while (is_part_of_a_rank(ancestor)) ancestor = parent_of(ancestor);
    return ancestor;
  }

  pmi_message request_name_service(const pmi_message& request) override {
    const std::string_view command = request.at("cmd");
    std::string service = "mpixx." + std::string{request.at("service")};
    std::string port{request.find("port").value_or("")};
    pmix_pdata_t found{};
    if (service.size() >= sizeof found.key) {
      fail(errc::service, "under PMIx a service's name may have 252 characters");
    }
    service.copy(found.key, service.size());
    const bool exists = PMIX(Lookup)(&found, 1, nullptr, 0) == PMIX_SUCCESS;
    const std::string published = take_text(found.value);
    pmix_info_t entry{.key = {}, .flags = 0, .value = holding(port)};
    service.copy(entry.key, service.size());
    std::array<char*, 2> keys{service.data(), nullptr};
    const bool done = command == "publish_name"
                          ? !exists && PMIX(Publish)(&entry, 1) == PMIX_SUCCESS
                      : command == "unpublish_name"
                          ? exists && PMIX(Unpublish)(keys.data(), nullptr, 0) == PMIX_SUCCESS
                          : exists;
    return pmi_message{done ? text("cmd={} rc=0 port={}", name_table::answer_to(request), published)
                            : name_table::refusal_of(request)};
  }

 private:
  // Slurm gives every rank the `pmix.nodeid` of the node that asks, so only the names tell.
  std::vector<int> find_machines() override {
    std::map<std::string, int> numbers;
    std::vector<int> machines(size_);
    for (int rank = 0; rank < size_; ++rank) {
      machines[rank] = numbers.try_emplace(get(rank, "pmix.hname"), numbers.size()).first->second;
    }
    return machines;
  }

  void report_leaving() override { check(PMIX(Finalize)(nullptr, 0), "leave PMIx"); }
  void report_rejoining() override {
    if (has_left())
      check(PMIX(Init)(&self_, nullptr, 0), "join the launch again after MPI_Finalize");
  }
  void request_abort(int status) override { PMIX(Abort)(exit_status_of(status), "", nullptr, 0); }

  [[nodiscard]] std::string get(pmix_rank_t rank, const std::string& key) const {
    pmix_proc_t owner = self_;
    owner.rank = rank;
    pmix_value_t* value = nullptr;
    check(PMIX(Get)(&owner, key.c_str(), nullptr, 0, &value), text("get {} from PMIx", key));
    const std::unique_ptr<pmix_value_t, void (*)(void*)> owned{value, std::free};
    return take_text(*value);
  }

  pmix_proc_t self_{};
  /// PMIx may read this until the fence has ended.
  pmix_info_t collect_{"pmix.collect", 0, {.type = PMIX_BOOL, .data = {.flag = true}}};
  std::promise<pmix_status_t> first_fence_ended_;
  std::shared_future<pmix_status_t> first_fence_;
};

}  // namespace

std::unique_ptr<job> join_through_pmix() {
  // Open MPI's `mpirun --with-ft ulfm` sets this variable.
  if (environment_value("OMPI_MCA_mpi_ft_enable") == "1") ::setenv("MPIXX_SURVIVE", "1", 1);
  return std::make_unique<pmix_job>();
}

}  // namespace mpixx::detail

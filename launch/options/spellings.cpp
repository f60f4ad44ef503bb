// The options and variables of Open MPI's, MPICH's and Intel MPI's launchers, in terms of ours.
//
// The first row that matches counts. A row has an option's names, and a pattern for each value.
// In both, `|` separates alternatives. Each `*` of a pattern matches any text, which `{0}`, `{1}`
// and `{2}` then stand for; `{%0}` is that text within a pattern for output. Letter case matters in
// names only. docs/job-scripts.md shows users the same.
#include "launch/options/spellings.hpp"

#include <algorithm>
#include <cstdint>

#include "launch/options/text_file.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"

namespace mpixx::launch {
namespace {

using detail::fail;
using detail::parts_of;
using std::string_view;
using words = std::vector<std::string>;

enum treatment : std::uint8_t {
  means,      ///< The row's text is the options that it stands for.
  always_so,  ///< mpixx behaves so anyway.
  ignored,    ///< It tunes or traces another library, and changes no placement and no result.
  refused,    ///< The row's text is advice.
};

struct spelling {
  string_view theirs;
  treatment what;
  string_view text{};
};

constexpr spelling spellings[] = {
    // Counts and hosts.
    {"n|c *", means, "--np {0}"},
    {"hosts-group *", means, "--hosts {0}"},
    {"machine *", means, "-f {0}"},
    {"perhost|ppn allcores", means, "--map-by ppr:1:core"},
    {"perhost|ppn all", means, "--map-by ppr:1:hwthread"},
    {"perhost|npernode|grr *", means, "--ppn {0}"},
    {"pernode|rr", means, "--ppn 1"},
    {"nolocal|skip-launch-node", means, "--no-local"},
    {"nooversubscribe", means, "--map-by :nooversubscribe"},
    {"usize system", always_so},
    {"usize infinite", ignored},

    // Mapping, ranking and binding.
    {"mapby *", means, "-map-by {0}"},
    {"rankby *", means, "--rank-by {0}"},
    {"bindto|binding *", means, "--bind-to {0}"},
    {"map-by *:file=*:file=*", refused, "it may name only one file"},
    {"map-by *:file=*:*", means, "-map-by {0}:{2}:file={1}"},
    {"map-by rankfile*:file=*", means, "--rankfile {1} --map-by {0}"},
    {"map-by seq*:file=*", means, "--hostfile {1} --map-by seq{0}"},
    {"rf *", means, "--rankfile {0}"},
    {"npersocket *", means, "--map-by ppr:{0}:package"},
    {"ppr *", means, "--map-by ppr:{0}"},
    {"byslot", means, "--map-by slot"},
    {"bynode", means, "--map-by node"},
    {"bycore", means, "--map-by core"},
    {"bysocket", means, "--map-by package"},
    {"loadbalance", means, "--map-by span"},
    {"cpus-per-proc|cpus-per-rank *", means, "--map-by :pe={0}"},
    {"use-hwthread-cpus", means, "--map-by :hwtcpus"},
    {"cpu-list *", means, "--cpu-set {0}"},
    {"bind-to-core", means, "--bind-to core"},
    {"bind-to-socket", means, "--bind-to package"},
    {"bind-to-none", means, "--bind-to none"},
    {"membind none|firsttouch", always_so},
    {"membind *", refused, "run each rank under numactl"},
    {"rankmap|order-nodes|cpu-bind|cartofile|cf *", refused, "--rankfile places each rank"},
    {"gpus-per-proc *", refused, "a script can set CUDA_VISIBLE_DEVICES from MPI_LOCALRANKID"},

    // Reports.
    {"display-map|display-devel-map|display-diffable-map|print-rank-map|output-proctable", means,
     "--report-bindings"},
    {"display *,*", means, "-display {0} -display {1}"},
    {"display map*|bind*|devel*", means, "--report-bindings"},
    {"display *", ignored},
    {"v", means, "--verbose"},
    {"do-not-launch", means, "--dry-run"},
    {"print-all-exitcodes", means, "--report-statuses"},
    {"get-stack-traces|report-state-on-timeout", always_so},
    {"check_mpi|check-mpi", means, "--check"},
    {"info", means, "--version"},

    // Programs and their variables.
    {"app|configfile *", means, "--app {0}"},
    {"env *=*", means, "--env {0}={1}"},
    {"env * *", means, "--env {0}={1}"},
    {"genv|set-env *=*", means, "--genv {0}={1}"},
    {"genv * *", means, "--genv {0}={1}"},
    {"envlist *", means, "--pass {0}"},
    {"envnone", means, "--pass ,"},
    {"envall", means, "--pass *"},
    {"genvlist *", means, "--gpass {0}"},
    {"genvnone", means, "--gpass ,"},
    {"genvall", means, "--gpass *"},
    {"unset-env|genvexcl|envexcl|prepend-env|append-env *", refused,
     "run the program under env(1)"},
    {"preload-binary|preload-files|hybrid-hosts", refused, "every host must see the same files"},

    // Input and output.
    {"s *", means, "--stdin {0}"},
    {"prepend-rank", means, "--label"},
    {"prepend-pattern *", means, "--label-with {0}"},
    {"tag-output", means, "-output tag"},
    {"timestamp-output|prepend-timestamp", means, "--timestamp"},
    {"merge-stderr-to-stdout", means, "--merge-stderr"},
    {"outfile-pattern|outfile *", means, "--stdout {0}"},
    {"errfile-pattern|errfile *", means, "--stderr {0}"},
    {"output-filename|output-directory |:*", refused, "the folder's name is empty"},
    {"output-filename|output-directory *:nojobid,nocopy|*:nocopy,nojobid", means,
     "--stdout {%0}/rank.%R/stdout --stderr {%0}/rank.%R/stderr"},
    {"output-filename|output-directory *:nojobid", means,
     "-output-filename {0}:nojobid,nocopy --tee"},
    {"output-filename|output-directory *:nocopy", means, "-output-filename {0}/1:nojobid,nocopy"},
    {"output-filename|output-directory *", means, "-output-filename {0}/1:nojobid"},
    {"output *:raw|*:copy", means, "-output {0}"},
    {"output *,*", means, "-output {0} -output {1}"},
    {"output tag*", means, "--label-with [1,%r]<%s>:%_"},
    {"output time*", means, "--timestamp"},
    {"output merge*", means, "--merge-stderr"},
    {"output dir=*|directory=*", means, "-output-directory {0}"},
    {"output file=*:nocopy", means, "--stdout {%0}.%R.out --stderr {%0}.%R.err"},
    {"output file=*", means, "-output file={0}:nocopy --tee"},
    {"output *", refused, "it may be tag, timestamp, merge, dir=FOLDER or file=NAME"},
    {"xml|xml-file|xterm", refused, "--stdout FILE.%r gives each rank a file"},
    {"ordered-output", always_so},

    // Reaching other hosts.
    {"launcher|bootstrap ssh", means, "--launch-by ssh"},
    {"launcher|bootstrap rsh", means, "--launch-by ssh --ssh rsh"},
    {"launcher|bootstrap slurm|srun", means, "--launch-by srun"},
    {"launcher|bootstrap pbs|pbsdsh|lsf|sge", means, "--launch-by auto"},
    {"launcher|bootstrap blaunch", means, "--launch-by blaunch"},
    {"launcher|bootstrap fork", means, "--all-local"},
    {"launcher|bootstrap *", refused,
     "hosts are reached by ssh, by MPIXX_SSH, or by the batch system"},
    {"launcher-exec|bootstrap-exec *", means, "--ssh {0}"},
    {"bootstrap-exec-args *", means, "--ssh-options {0}"},
    {"rmk slurm|pbs|lsf|sge|user", always_so},
    {"allow-run-as-root|disable-x|noprefix|novm|hetero-nodes|do-not-resolve", always_so},
    {"memory-alloc-kinds *", always_so},

    // The ways in which a job ends.
    {"runtime-options *,*", means, "-runtime-options {0} -runtime-options {1}"},
    {"runtime-options donotlaunch", means, "--dry-run"},
    {"runtime-options timeout=*", means, "--timeout {0}"},
    {"runtime-options show-progress*|report-state*|stack-traces*|get-stack-traces*", ignored},
    {"runtime-options recoverable", means, "--survive"},
    {"runtime-options recoverable=*", means, "-with-ft {0}"},
    {"runtime-options notifyerrors*", always_so},
    {"runtime-options *", refused, "it may be donotlaunch, recoverable or timeout=SECONDS"},
    {"with-ft ulfm|mpi|yes|true|1", means, "--survives 1"},
    {"with-ft no|none|false|0", means, "--survives 0"},
    {"with-ft *", refused, "it may be ulfm, mpi or no"},
    {"disable-auto-cleanup|enable-recovery", means, "--survive"},
    {"enable-auto-cleanup|disable-recovery", means, "--survives 0"},
    {"continuous|max-restarts", refused,
     "mpiexec restarts no rank, but with --survive the others can spawn one"},
    {"nameserver|ompi-server *", refused, "jobs share names through MPIXX_NAME_FOLDER"},
    {"debug|debugger|tv|gdb|gdba|gtool|gtoolfile|stop-on-exec|stop-in-init|stop-in-app", refused,
     "start mpiexec under a parallel debugger, or put the tool before the program's name"},

    // Open MPI's parameters, which may also be variables that begin with OMPI_MCA_ or PRTE_MCA_.
    {"gmca|omca|gomca|prtemca|pmixmca|gpmixmca * *", means, "-mca {0} {1}"},
    {"mca *_verbose *", ignored},
    {"mca rmaps_base_mapping_policy|rmaps_default_mapping_policy *", means, "-map-by {0}"},
    {"mca rmaps_base_ranking_policy|rmaps_default_ranking_policy *", means, "--rank-by {0}"},
    {"mca hwloc_base_binding_policy|hwloc_default_binding_policy *", means, "--bind-to {0}"},
    {"mca hwloc_base_cpu_set|hwloc_base_cpu_list|hwloc_default_cpu_list *", means, "--cpu-set {0}"},
    {"mca rmaps_rank_file_path|orte_rankfile *", means, "--rankfile {0}"},
    {"mca rmaps seq", means, "--map-by seq"},
    {"mca rmaps_*|hwloc_* 0|false|no", always_so},
    {"mca rmaps_base_oversubscribe *", means, "--oversubscribe"},
    {"mca hwloc_base_use_hwthreads_as_cpus *", means, "-use-hwthread-cpus"},
    {"mca hwloc_base_report_bindings|rmaps_base_display_map *", means, "--report-bindings"},
    {"mca rmaps*|hwloc_base_*|hwloc_default_*|*_set_default_slots *", refused,
     "place ranks with --map-by, --rank-by and --bind-to"},
    {"mca orte_default_hostfile|prte_default_hostfile *", means, "--default-hostfile {0}"},
    {"mca plm_rsh_agent|plm_ssh_agent|orte_rsh_agent *", means, "--ssh {0}"},
    {"mca plm_rsh_args|plm_ssh_args *", means, "--ssh-options {0}"},
    {"mca mca_base_env_list *;*", means, "--genv {0} -mca mca_base_env_list {1}"},
    {"mca mca_base_env_list *", means, "--genv {0}"},
    {"mca *_abort_on_non_zero_status 1|true", always_so},
    {"mca *_abort_on_non_zero_status|*_allowed_exit_without_sync *", refused,
     "--survive lets a job go on when one of its ranks fails"},
    {"mca mpi_ft_enable *", means, "-with-ft {0}"},
    {"mca mpi_initial_errhandler *", means, "--initial-errhandler {0}"},
    {"mca * *", ignored},
    {"tune|am *", refused, "the file may set variables or place ranks, so give those as options"},

    // What tunes or traces another library.
    {"prefix|pmix-prefix|tmpdir|launch-agent|personality|max-vm-size|demux|topolib|localhost *",
     ignored},
    {"branch-count|forward-signals *", ignored},
    {"d|debug-devel|debug-daemons|debug-daemons-file|leave-session-attached", ignored},
    {"show-progress|display-allocation|display-devel-allocation|display-topo|use-regexp", ignored},
    {"enable-x|disable-hostname-propagation|enable-hostname-propagation|pmi-port", ignored},
    {"silent-abort|prot|aps|mps|trace", ignored},

    // The variables that MPICH's and Intel MPI's launchers read.
    {"$HYDRA_HOST_FILE|$I_MPI_HYDRA_HOST_FILE *", means, "--default-hostfile {0}"},
    {"$HYDRA_BINDING *", means, "--bind-to {0}"},
    {"$HYDRA_MAPPING *", means, "--map-by {0}"},
    {"$I_MPI_JOB_TIMEOUT|$I_MPI_MPIEXEC_TIMEOUT *", means, "--timeout {0}"},
    {"$I_MPI_PERHOST *", means, "-perhost {0}"},
    {"$I_MPI_PIN_PROCESSOR_LIST all", means, "--bind-to hwthread"},
    {"$I_MPI_PIN_PROCESSOR_LIST allcores", means, "--bind-to core"},
    {"$I_MPI_PIN_PROCESSOR_LIST allsocks", means, "--bind-to package"},
    {"$I_MPI_PIN_PROCESSOR_LIST *map=*|*grain=*|*shift=*|*offset=*", refused,
     "list the processors themselves"},
    {"$I_MPI_PIN_PROCESSOR_LIST *", means, "--bind-to list:{0}"},
    {"$I_MPI_PIN_PROCESSOR_EXCLUDE_LIST *", refused, "--cpu-set lists the cores to use"},
    {"$I_MPI_PIN_DOMAIN *:compact", means, "$I_MPI_PIN_DOMAIN {0}"},
    {"$I_MPI_PIN_DOMAIN *:*|[*]", refused, "use the compact layout, or --bind-to user:LIST"},
    {"$I_MPI_PIN_DOMAIN auto", means, "--bind-to share"},
    {"$I_MPI_PIN_DOMAIN omp", means, "--bind-to omp --spread-over package:bunch"},
    {"$I_MPI_PIN_DOMAIN node", means, "--bind-to none"},
    {"$I_MPI_PIN_DOMAIN core", means, "--bind-to core --spread-over package:bunch"},
    {"$I_MPI_PIN_DOMAIN socket|sock", means, "--bind-to package --spread-over package:bunch"},
    {"$I_MPI_PIN_DOMAIN numa", means, "--bind-to numa --spread-over numa:bunch"},
    {"$I_MPI_PIN_DOMAIN cache*", means, "--bind-to cache{0} --spread-over package:bunch"},
    {"$I_MPI_PIN_DOMAIN *", means, "--bind-to hwthread:{0} --spread-over package:bunch"},
    {"$I_MPI_PIN_ORDER bunch", always_so},
    {"$I_MPI_PIN_ORDER compact|range", means, "--spread-over slot"},
    {"$I_MPI_PIN_ORDER scatter", means, "--spread-over package"},
    {"$I_MPI_PIN_ORDER *", refused, "it may be bunch, compact, range or scatter"},
    {"$I_MPI_PIN 0|off|no|disable", means, "--bind-to none"},
};

/// Matches a pattern, in which each `*` takes as little as it can, and adds what they took.
bool matches(string_view pattern, string_view word, words& taken) {
  const std::size_t star = pattern.find('*');
  if (star == string_view::npos) {
    return word.size() == pattern.size() && lower_case(word) == pattern;
  }
  if (lower_case(word.substr(0, star)) != pattern.substr(0, star)) return false;
  const auto place = std::ssize(taken);
  for (std::size_t end = star; end <= word.size(); ++end) {
    if (!matches(pattern.substr(star + 1), word.substr(end), taken)) continue;
    taken.emplace(taken.begin() + place, word.substr(star, end - star));
    return true;
  }
  return false;
}

/// Gives what the stars took, if each value matches one alternative of its pattern.
std::optional<words> match_values(std::span<const string_view> patterns, const words& values) {
  words taken;
  for (std::size_t index = 0; index < patterns.size(); ++index) {
    const auto fits = [&](string_view each) { return matches(each, values[index], taken); };
    if (std::ranges::none_of(parts_of(patterns[index], '|'), fits)) return std::nullopt;
  }
  return taken;
}

/// Fills in one word. The text that was taken is neither split nor searched for placeholders.
std::string filled_in(string_view word, const words& taken) {
  std::string result;
  for (std::size_t open = 0; (open = word.find('{')) != string_view::npos;) {
    const std::size_t close = word.find('}', open);
    result += word.substr(0, open);
    for (const char each : taken.at(word[close - 1] - '0')) {
      result.append(each == '%' && word[open + 1] == '%' ? 2 : 1, each);
    }
    word.remove_prefix(close + 1);
  }
  return result.append(word);
}

std::vector<words> options_of(const spelling& row, const words& taken) {
  std::vector<words> options;
  for (const string_view word : parts_of(row.text, ' ')) {
    if (word.starts_with('-') || word.starts_with('$')) options.emplace_back();
    options.back().push_back(filled_in(word, taken));
  }
  return options;
}

}  // namespace

std::optional<translation> translate(std::span<const std::string> words) {
  string_view name = words.front();
  name.remove_prefix(name.starts_with("--") ? 2 : name.starts_with('-') ? 1 : 0);
  // The first value may be joined to the name, as in --npernode=2.
  const std::size_t equals = name.find('=');
  const std::size_t joined = equals != string_view::npos ? 1 : 0;
  std::vector<std::string> values(joined, std::string{name.substr(equals + 1)});
  values.insert(values.end(), words.begin() + 1, words.begin() + std::min(std::ssize(words), 3L));
  name = name.substr(0, equals);

  for (const spelling& row : spellings) {
    if (row.theirs.find(name) == string_view::npos) continue;
    const std::vector<string_view> parts = parts_of(row.theirs, ' ');
    const auto patterns = std::span{parts}.subspan(1);
    if (std::ranges::count(parts_of(parts.front(), '|'), name) == 0) continue;
    if (joined != 0 && patterns.size() != 1 && row.what != refused) continue;
    if (patterns.size() > values.size()) fail(errc::arg, "{} lacks a value", words.front());
    const auto taken = match_values(patterns, values);
    if (!taken) continue;
    const std::size_t used = 1 + std::max(patterns.size(), joined) - joined;
    if (row.what == refused) {
      fail(errc::arg, "{:.200?} is not supported; {}",
           detail::join_with({words.begin(), words.begin() + used}, " "), row.text);
    }
    return translation{used, row.what == ignored, options_of(row, *taken)};
  }
  return std::nullopt;
}

std::vector<std::string> translated_variables() {
  words names;
  for (const spelling& row : spellings) {
    if (!row.theirs.starts_with('$')) continue;
    for (const string_view name : parts_of(row.theirs.substr(0, row.theirs.find(' ')), '|')) {
      if (std::ranges::count(names, name.substr(1)) == 0) names.emplace_back(name.substr(1));
    }
  }
  return names;
}

}  // namespace mpixx::launch

// Publishes names and looks them up.
#include "mpixx/core/boot/published_names.hpp"

#include <filesystem>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/boot/job.hpp"

namespace mpixx::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t longest_service = 1023;

/// Gives the path of the symbolic link that publishes a service, or an empty one if no folder is
/// set. A link is created whole or not at all, even on NFS.
fs::path link_for(std::string_view service) {
  const std::string_view folder = setting{"MPIXX_NAME_FOLDER"}.text();
  if (folder == "none") return {};
  if (std::error_code ignored; !fs::is_directory(folder, ignored)) {
    fail(errc::service, "MPIXX_NAME_FOLDER is {:?}, which is no folder", folder);
  }
  return fs::path{folder} / ("mpixx-" + to_hex(service));
}

pmi_message ask(job& processes, std::string_view command, std::string_view service,
                std::string_view more = "") {
  if (service.size() > longest_service) {
    fail(errc::arg, "the service's name has {} characters, and may have {}", service.size(),
         longest_service);
  }
  return processes.request_name_service(
      pmi_message{text("cmd={} service={}{}", command, to_hex(service), more)});
}

std::optional<std::string> find(job& processes, std::string_view service) {
  if (const fs::path link = link_for(service); !link.empty()) {
    std::error_code failure;
    const fs::path port = fs::read_symlink(link, failure);
    return failure ? std::nullopt : std::optional{port.string()};
  }
  const pmi_message reply = ask(processes, "lookup_name", service);
  return reply.succeeded() ? std::optional{from_hex(reply.at("port"))} : std::nullopt;
}

}  // namespace

void publish_name(job& processes, std::string_view service, std::string_view port) {
  if (const fs::path link = link_for(service); !link.empty()) {
    std::error_code failure;
    fs::create_symlink(port, link, failure);
    if (!failure) return;
    fail(errc::service, "cannot publish {:?} as {}: {}", service, link.string(), failure.message());
  }
  if (!ask(processes, "publish_name", service, " port=" + to_hex(port)).succeeded()) {
    fail(errc::service, "{:?} is published already, or the launcher keeps no names", service);
  }
}

void unpublish_name(job& processes, std::string_view service, std::string_view port) {
  const fs::path link = link_for(service);
  std::error_code failure;
  if (find(processes, service) != port ||
      !(link.empty() ? ask(processes, "unpublish_name", service).succeeded()
                     : fs::remove(link, failure))) {
    fail(errc::service, "that port is not published as {:?}", service);
  }
}

std::string look_up_name(job& processes, std::string_view service) {
  if (auto port = find(processes, service)) return std::move(*port);
  fail(errc::name,
       "no port is published as {:?}\n"
       "  jobs that were started apart share names if MPIXX_NAME_FOLDER names the same folder",
       service);
}

}  // namespace mpixx::detail

// Opens, publishes and closes the native API's ports.
#include "mpixx/comm/port.hpp"

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/boot/published_names.hpp"
#include "mpixx/core/comm/runtime.hpp"
#include "mpixx/core/dynamic/dynamic.hpp"

namespace mpixx {
namespace {

detail::job& own_job() {
  if (const detail::runtime* const core = detail::runtime::current()) return core->processes();
  detail::fail(errc::other, "ports need MPI to be running\n  make an mpixx::session first");
}

/// The job may have ended, or the program may have done this through the C calls.
void if_possible(auto undo) noexcept {
  try {
    undo();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

port::port() {
  own_job();
  name_ = detail::open_port();
}

port::~port() {
  for (const std::string& service : services_) {
    if_possible([&] { detail::unpublish_name(own_job(), service, name_); });
  }
  if (!name_.empty()) if_possible([&] { detail::close_port(name_); });
}

void port::publish(std::string service) {
  detail::publish_name(own_job(), service, name_);
  services_.push_back(std::move(service));
}

std::string port::look_up(std::string_view service) {
  return detail::look_up_name(own_job(), service);
}

}  // namespace mpixx

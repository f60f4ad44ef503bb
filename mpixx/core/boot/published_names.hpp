// The names under which ports are published: with the job's launcher, or in a folder.
#pragma once

#include <string>
#include <string_view>

namespace mpixx::detail {

class job;

void publish_name(job& processes, std::string_view service, std::string_view port);
void unpublish_name(job& processes, std::string_view service, std::string_view port);
std::string look_up_name(job& processes, std::string_view service);

}  // namespace mpixx::detail

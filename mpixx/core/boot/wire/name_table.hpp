// Published names, kept by a launcher or by a world of one, behind PMI-1's three requests.
#pragma once

#include <map>
#include <string>

#include "mpixx/core/boot/wire/protocol.hpp"

namespace mpixx::detail {

class name_table {
 public:
  static bool serves(const pmi_message& request) { return request.at("cmd").ends_with("_name"); }
  /// Gives the `cmd` of the answer: `publish_result` for `publish_name`, and so on.
  static std::string answer_to(const pmi_message& request) {
    const std::string_view command = request.at("cmd");
    return std::string{command.substr(0, command.find('_'))} + "_result";
  }
  static std::string refusal_of(const pmi_message& request) {
    return "cmd=" + answer_to(request) + " rc=1";
  }

  std::string serve(const pmi_message& request) {
    const std::string_view command = request.at("cmd");
    const std::string service{request.at("service")};
    std::string done = "cmd=" + answer_to(request) + " rc=0";
    if (command == "publish_name" && ports_.try_emplace(service, request.at("port")).second) {
      return done;
    }
    if (command == "unpublish_name" && ports_.erase(service) != 0) return done;
    if (command == "lookup_name" && ports_.contains(service)) {
      return done + " port=" + ports_[service];
    }
    return refusal_of(request);
  }

 private:
  std::map<std::string, std::string> ports_;
};

}  // namespace mpixx::detail

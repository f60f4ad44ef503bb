// Reads what an ELF file asks of the dynamic loader.
#pragma once

#include <string>
#include <vector>

namespace mpixx::launch {

struct linkage {
  std::vector<std::string> needed;
  std::string run_path;
  bool has_rpath = false;  ///< A DT_RPATH outranks LD_LIBRARY_PATH.
};

/// A file that is damaged, or is no 64-bit ELF file, asks for nothing.
linkage linkage_of(const std::string& path);

}  // namespace mpixx::launch

// Asks a driver that is running already, or else reads the kernel's list of NVIDIA's GPUs.
#include "mpixx/core/device/own_gpu.hpp"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/device/allocation.hpp"
#include "mpixx/core/device/driver.hpp"

namespace mpixx::detail {
namespace {

namespace fs = std::filesystem;

/// Reads an address such as 0000:3b:00.0.
std::optional<pci_address> parse_bus_id(std::string_view written) {
  const std::vector<std::string> parts = words_of(written, ":.");
  if (parts.size() != 4) return std::nullopt;
  const auto part = [&](int index) {
    return parse_integer<unsigned>(parts[index], 16).value_or(0);
  };
  return pci_address{part(0), part(1), part(2), part(3)};
}

/// Gives the word that follows `label` in a GPU's file of information.
std::string fact_of(const fs::path& gpu, std::string_view label) {
  std::ifstream facts{gpu / "information"};
  std::string word;
  while (facts >> word && word != label);
  return facts >> word ? word : "";
}

}  // namespace

std::optional<pci_address> own_gpu() {
  CUdevice device = 0;
  std::array<char, 32> bus_id{};
  const bool has_context =
      driver_is_loaded() && CUDA_FUNCTION(cuCtxGetDevice)(&device) == CUDA_SUCCESS &&
      CUDA_FUNCTION(cuDeviceGetPCIBusId)(bus_id.data(), bus_id.size(), device) == CUDA_SUCCESS;
  return has_context ? parse_bus_id(bus_id.data()) : only_visible_gpu();
}

// CUDA numbers the GPUs that it can open, and equal ones in the order of their addresses.
std::optional<pci_address> only_visible_gpu(const fs::path& root) {
  std::map<pci_address, std::string> usable;
  int count = 0;
  std::error_code absent;
  for (const fs::path& gpu : fs::directory_iterator{root / "proc/driver/nvidia/gpus", absent}) {
    ++count;
    const auto address = parse_bus_id(gpu.filename().native());
    const fs::path file = root / "dev" / ("nvidia" + fact_of(gpu, "Minor:"));
    if (address && ::access(file.c_str(), R_OK) == 0) usable[*address] = fact_of(gpu, "UUID:");
  }
  const char* const named = std::getenv("CUDA_VISIBLE_DEVICES");
  std::vector<pci_address> visible;
  for (int index = 0; const auto& [address, uuid] : usable) {
    const std::string number = std::to_string(index++);
    // A list of several GPUs matches none.
    if (named == nullptr || named == number || (*named != '\0' && uuid.starts_with(named))) {
      visible.push_back(address);
    }
  }
  return count > 1 && visible.size() == 1 ? std::optional{visible[0]} : std::nullopt;
}

}  // namespace mpixx::detail

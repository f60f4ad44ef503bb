// Finds the GPU that this process works with, and does not start CUDA for that: the program may
// yet fork, or set CUDA_VISIBLE_DEVICES.
#pragma once

#include <filesystem>
#include <optional>

#include "mpixx/core/topology/cards.hpp"

namespace mpixx::detail {

/// Gives the GPU of the thread's CUDA context, or else `only_visible_gpu`.
std::optional<pci_address> own_gpu();

/// Gives a GPU if the host has several, and CUDA_VISIBLE_DEVICES, a control group or a container
/// leaves this process only one. The kernel's files are looked for under `root`.
std::optional<pci_address> only_visible_gpu(const std::filesystem::path& root = "/");

}  // namespace mpixx::detail

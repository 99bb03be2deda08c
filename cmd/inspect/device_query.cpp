// The layout of NVIDIA's deviceQuery. Scripts cut it by column and count its words, so not a space may change.
#include <fmt/format.h>

#include <cerrno>

#include "cmd/inspect/drop_in.hpp"
#include "cmd/reports.hpp"
#include "cmd/usage.hpp"
#include "lib/inspect/peaks.hpp"

namespace gpukit {
namespace {

std::string mode_of(const Facts& card) {
  const std::string mode = text_in(card, "compute_mode");
  if (mode == "exclusive")
    return "Exclusive (only one host thread in one process is able to use ::cudaSetDevice() with this device)";
  if (mode == "prohibited") return "Prohibited (no host thread can use ::cudaSetDevice() with this device)";
  if (mode == "exclusive process")
    return "Exclusive Process (many threads in one process is able to use ::cudaSetDevice() with this device)";
  return "Default (multiple host threads can use ::cudaSetDevice() with device simultaneously)";
}

std::string page_of(const Facts& card) {
  const auto value = [&](std::string_view name) { return to_text(find_fact(card, name)); };
  const auto yes = [&](std::string_view name) { return holds(card, name) ? "Yes" : "No"; };
  const auto clock = [&](std::string_view name) { return std::fmax(number_in(card, name), 0); };
  const auto list = [&](std::string_view name) { return std::get<std::vector<Index>>(find_fact(card, name)); };
  const auto tuple = [&](std::string_view name) { return fmt::format("({})", fmt::join(list(name), ", ")); };
  std::string page = fmt::format("\nDevice {}: \"{}\"\n", value("index"), value("name"));
  const auto row = [&](std::string_view label, const std::string& text, int width = 47) {
    page += fmt::format("  {:<{}}{}\n", label, width, text);
  };
  const auto bytes = [&](std::string_view label, std::string_view name) { row(label, value(name) + " bytes"); };

  row("CUDA Driver Version / Runtime Version", value("cuda_driver_version") + " / " + value("cuda_runtime_version"));
  row("CUDA Capability Major/Minor version number:", value("compute_capability"));
  row("Total amount of global memory:",
      fmt::format("{:.0f} MBytes ({} bytes)", number_in(card, "total_memory_bytes") / 0x1p20,
                  value("total_memory_bytes")));
  page += fmt::format("  ({:0>3}) Multiprocessors, ({:0>3}) CUDA Cores/MP:    {} CUDA Cores\n",
                      value("multiprocessors"), value("cores_per_multiprocessor"), value("cores"));
  row("GPU Max Clock rate:", fmt::format("{:.0f} MHz ({:.2f} GHz)", clock("clock_mhz"), clock("clock_mhz") / 1e3));
  row("Memory Clock rate:", fmt::format("{:.0f} Mhz", clock("memory_clock_mhz")));
  row("Memory Bus Width:", value("memory_bus_bits") + "-bit");
  bytes("L2 Cache Size:", "l2_cache_bytes");
  row("Maximum Texture Dimension Size (x,y,z)",
      fmt::format("1D=({}), 2D={}, 3D={}", value("max_texture_1d"), tuple("max_texture_2d"), tuple("max_texture_3d")));
  const std::vector<Index> one = list("max_texture_1d_layered");
  const std::vector<Index> two = list("max_texture_2d_layered");
  row("Maximum Layered 1D Texture Size, (num) layers", fmt::format("1D=({}), {} layers", one.at(0), one.at(1)));
  row("Maximum Layered 2D Texture Size, (num) layers",
      fmt::format("2D=({}, {}), {} layers", two.at(0), two.at(1), two.at(2)));
  bytes("Total amount of constant memory:", "constant_memory_bytes");
  bytes("Total amount of shared memory per block:", "shared_memory_per_block_bytes");
  bytes("Total shared memory per multiprocessor:", "shared_memory_per_multiprocessor_bytes");
  row("Total number of registers available per block:", value("registers_per_block"));
  row("Warp size:", value("warp_size"));
  row("Maximum number of threads per multiprocessor:", value("max_threads_per_multiprocessor"));
  row("Maximum number of threads per block:", value("max_threads_per_block"));
  row("Max dimension size of a thread block (x,y,z):", tuple("max_block_size"), 46);
  row("Max dimension size of a grid size    (x,y,z):", tuple("max_grid_size"), 46);
  bytes("Maximum memory pitch:", "max_pitch_bytes");
  bytes("Texture alignment:", "texture_alignment_bytes");
  row("Concurrent copy and kernel execution:",
      fmt::format("{} with {} copy engine(s)", yes("concurrent_copy_and_kernel"), value("copy_engines")));
  row("Run time limit on kernels:", yes("kernel_time_limit"));
  row("Integrated GPU sharing Host Memory:", yes("integrated"));
  row("Support host page-locked memory mapping:", yes("host_memory_mapping"));
  row("Alignment requirement for Surfaces:", number_in(card, "surface_alignment_bytes") > 0 ? "Yes" : "No");
  row("Device has ECC support:", holds(card, "ecc_enabled") ? "Enabled" : "Disabled");
  row("Device supports Unified Addressing (UVA):", yes("unified_addressing"));
  row("Device supports Managed Memory:", yes("managed_memory"));
  row("Device supports Compute Preemption:", yes("compute_preemption"));
  row("Supports Cooperative Kernel Launch:", yes("cooperative_launch"));
  if (find_fact(card, "multi_device_cooperative_launch") != Fact())
    row("Supports MultiDevice Co-op Kernel Launch:", yes("multi_device_cooperative_launch"));
  row("Device PCI Domain ID / Bus ID / location ID:",
      fmt::format("{} / {} / {}", value("pci_domain"), value("pci_bus"), value("pci_device")));
  return page + fmt::format("  Compute Mode:\n     < {} >\n", mode_of(card));
}

std::string layout(Platform& platform) {
  std::vector<Facts> cards(platform.device_count());
  std::string text = fmt::format("Detected {} CUDA Capable device(s)\n", cards.size());
  for (int i = 0; i < std::ssize(cards); ++i) text += page_of(cards[i] = with_peaks(platform.describe(i)));
  for (Index i = 0; i < std::ssize(cards); ++i) {
    const auto peers = std::get<std::vector<Index>>(find_fact(cards[i], "peer_access"));
    for (Index j = 0; j < std::ssize(cards); ++j) {
      if (i != j)
        text += fmt::format("> Peer access from {} (GPU{}) -> {} (GPU{}) : {}\n", text_in(cards[i], "name"), i,
                            text_in(cards[j], "name"), j, std::ranges::count(peers, j) > 0 ? "Yes" : "No");
    }
  }
  return text +
         fmt::format(
             "\ndeviceQuery, CUDA Driver = CUDART, CUDA Driver Version = {}, CUDA Runtime Version = {}, NumDevs = {}\n",
             text_in(cards[0], "cuda_driver_version"), text_in(cards[0], "cuda_runtime_version"), cards.size());
}

// The original ignores its arguments.
void device_query(Session& session, const Words& words) {
  if (std::ranges::count(words, "--help") > 0)
    throw HelpText{
        help_of({.name = "deviceQuery", .summary = std::string(kDeviceQuery.summary), .examples = {"deviceQuery"}})};
  const bool linked = program_invocation_short_name == kDeviceQuery.name;
  session.console.print(
      fmt::format("{} Starting...\n\n CUDA Device Query (Runtime API) version (CUDART static linking)\n\n",
                  linked ? program_invocation_name : "deviceQuery"));
  as_a_sample(session, [&] { session.console.print(layout(session.runtime.platform())); });
}

}  // namespace

const Command kDeviceQuery{"deviceQuery",
                           "Stand in for NVIDIA's program of the same name. A link to gpukit with that name works too.",
                           device_query};

}  // namespace gpukit

// Slurm's special step numbers, for code that does not link libslurm. api.cc checks them against Slurm's
// header.
#pragma once

#include <cstdint>
#include <string>

namespace pmix_watch::slurm {

inline constexpr uint32_t no_value = 0xfffffffe;
inline constexpr uint32_t extern_step = 0xfffffffc;
inline constexpr uint32_t batch_step = 0xfffffffb;
inline constexpr uint32_t interactive_step = 0xfffffffa;

inline bool runs_script(uint32_t step) {
    return step == batch_step || step == interactive_step;
}

inline std::string step_name(uint32_t step) {
    return step == batch_step ? "batch" : step == interactive_step ? "interactive" : std::to_string(step);
}

}  // namespace pmix_watch::slurm

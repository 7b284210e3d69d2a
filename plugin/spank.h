#pragma once

// Slurm declares the hooks outside its own extern "C".
extern "C" {
#include <slurm/spank.h>
}

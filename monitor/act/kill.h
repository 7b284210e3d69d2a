// The ways to end a launch. Every signal and request goes out with the job user's credentials.
#pragma once

#include "act/action.h"
#include "base/identity.h"
#include "exchange/exchange_node.h"
#include "model/roster.h"

namespace pmix_watch {

inline constexpr Millis patience_with_signals{2000};

// Ends the least that ends the launch, whose ranks have been halted.
std::unique_ptr<Action> make_kill(KillBy way, ExchangeNode& exchange, const Identity& user,
                                  std::function<Roster()> roster);

// Parents come first, so that none lives to complain of its children's death. It blocks.
std::vector<pid_t> with_descendants(std::vector<pid_t> pids, bool spare_srun);

}  // namespace pmix_watch

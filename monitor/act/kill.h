// The ways to end a launch. Every signal and request goes out with the job user's credentials.
#pragma once

#include "act/action.h"
#include "base/identity.h"
#include "exchange/exchange_node.h"
#include "model/roster.h"

namespace pmix_watch {

// Has each node send the signal to its own ranks.
std::unique_ptr<Action> make_signal(ExchangeNode& exchange, int signal);

// Ends the least that ends the launch.
std::unique_ptr<Action> make_kill(KillBy way, ExchangeNode& exchange, const Identity& user,
                                  std::function<Roster()> roster);

// A node's part in make_signal(). `programs` are the MPI programs below its ranks' wrappers.
void signal_own_ranks(const Identity& user, const Roster& roster, std::vector<pid_t> programs, int signal,
                      Action::Done done);

}  // namespace pmix_watch

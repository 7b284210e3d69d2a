// What is kept and told of the ranks of a training job.
#pragma once

#include "model/view.h"
#include "node/sleep_reader.h"
#include "process/local_rank.h"

namespace pmix_watch {

// Whether it is to be described as one, which a rank that has yet to join its group is too.
bool is_trainer(const LocalRank& rank);

// Before each examination: the rendezvous in which its script polls, if it does.
Call call_polled_in(StackReader& reader, const LocalRank& rank);
// After it: its place in its group.
void note_membership(const WatchContext& context, uint64_t rank_count, bool polls, LocalRank& rank);

// Gives the condition the script's name for its call and the script's frames, or those of the data loader
// that it waits for. False if it has no Python frames.
bool describe_trainer(StackReader& reader, SleepReader& sleeps, const LocalRank& rank, Condition& condition);

// The runtime's own timeout may end the step before any survey, and take the evidence with it.
void remember_trainer(StackReader& reader, SleepReader& sleeps, LocalRank& rank);

void add_training_facts(const LocalRank& rank, const std::string& node, View& view);

}  // namespace pmix_watch

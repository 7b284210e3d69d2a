// What the judge concludes from the flight recorder. Without a trace, all of these find nothing.
#pragma once

#include "judge/causes.h"

namespace pmix_watch {

// traced_stall.cc
// collective_mismatch, wait_cycle or rank_absent, in a step that has stalled.
MaybeCause traced_cause(const Case& facts);
// The first two of those among some ranks of a step that goes on.
MaybeCause partial_deadlock(const View& step);
// If every polling rank is proven to poll in vain: the view with those ranks as waiting.
std::optional<View> with_vain_polling_as_waiting(const View& step);

// traced_notes.cc
// Adds to the evidence of the leading finding, and the findings that only inform.
void add_trace_notes(const Case& facts, Diagnosis& diagnosis);

// With their nodes, as far as the view still tells them.
Members members_of(const View& step, const RangeSet& ranks);

}  // namespace pmix_watch

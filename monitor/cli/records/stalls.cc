#include "cli/records/stalls.h"

#include <algorithm>

namespace pmix_watch::cli {
namespace {

bool has_lengths(const Record& record) {
    return record.longest_passed || record.longest_unended;
}

}  // namespace

StallLengths passed_lengths(const Record& record) {
    StallLengths lengths = record.longest_passed.value_or(StallLengths());
    if (!has_lengths(record))
        for (const Stall& stall : record.past_stalls) lengths.raise(stall.kind, stall.duration);
    return lengths;
}

StallLengths unended_lengths(const Record& record) {
    StallLengths lengths = record.longest_unended.value_or(StallLengths());
    if (!has_lengths(record) && record.stall) lengths.raise(record.stall->kind, record.stall->duration);
    return lengths;
}

const Stall* longest_stall(const Record& record) {
    const Stall* longest = record.stall ? &*record.stall : nullptr;
    for (const Stall& stall : record.past_stalls)
        if (longest == nullptr || stall.duration > longest->duration) longest = &stall;
    return longest;
}

bool reached_limit(const Record& record) {
    return (record.stall && record.stall->limit_reached) ||
           std::ranges::any_of(record.past_stalls, &Stall::limit_reached);
}

}  // namespace pmix_watch::cli

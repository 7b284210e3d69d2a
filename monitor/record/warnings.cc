#include "record/warnings.h"

#include <fmt/core.h>

#include "record/describe.h"

namespace pmix_watch {
namespace {

// What tells one stall from another. A rank that works is at another line each time.
std::string place_of(const Record& record) {
    std::set<std::string> marks{record.suspects.ranks + ' ' + record.missing_nodes};
    if (!record.findings.empty()) marks.insert(record.findings.front().code);
    for (const auto& [who, rank] : record.groups) {
        const Frame* own = rank.state != RankState::busy ? own_frame(rank.stack) : nullptr;
        marks.insert(rank.call.name + rank.doubt +
                     (own != nullptr ? describe_function(*own) + describe_line(*own) : ""));
    }
    std::string place;
    for (const std::string& mark : marks) place += mark + '\n';
    return place;
}

}  // namespace

Lines Warnings::to_say(const Record& record, const Ruling& ruling) {
    if (present_ != Present::told) {
        present_ = Present::withheld;
        const bool is_news = count_ < most_for_a_launch &&
                             (places_.insert(place_of(record)).second || ruling.clock >= ruling.limit);
        if (!is_news && !is_overdue(ruling)) return {};
        present_ = Present::told;
        ++count_;
    }
    return record.message;
}

bool Warnings::is_overdue(const Ruling& ruling) const {
    return present_ == Present::withheld && ruling.due != Due::nothing && ruling.stalled_for > 2 * longest_;
}

Lines Warnings::on_passing(const Record& record) {
    const Millis length = record.past_stalls.empty() ? Millis() : record.past_stalls.back().duration;
    longest_ = std::max(longest_, length);
    if (std::exchange(present_, Present::none) != Present::told || record.past_stalls.empty()) return {};
    return {fmt::format("step {} is no longer stalled, after {}", record.step_name(),
                        format_duration(std::chrono::round<std::chrono::seconds>(length)))};
}

}  // namespace pmix_watch

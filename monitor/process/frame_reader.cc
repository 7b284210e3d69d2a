#include "process/frame_reader.h"

#include <algorithm>

#include "base/text.h"

namespace pmix_watch {
namespace {

constexpr size_t most_known_addresses = 2048;
constexpr int patiences_for_a_view = 3;

}  // namespace

void FrameReader::begin(Millis patience) {
    patience_ = patience;
    deadline_ = Clock::now() + patiences_for_a_view * patience;
    if (too_slow_for_.size() > most_known_addresses) too_slow_for_.clear();
}

void FrameReader::end() {
    worker_->stop();
    lent_files_.clear();
}

std::optional<FrameReader::Sources> FrameReader::look_up_lines(const Process& process,
                                                               const worker::Describe& where) {
    const std::string& file = where.mapping.file;
    const auto failure = too_slow_for_.find(file);
    if (Clock::now() > deadline_ || (failure != too_slow_for_.end() && patience_ < 2 * failure->second))
        return std::nullopt;

    const unsigned generation = worker_->generation();
    std::optional<Sources> sources;
    if (lent_files_.contains(file) || stacks_.lend_file(*worker_, process, where.mapping, patience_)) {
        lent_files_.insert(file);
        sources = worker_->call(where, patience_);
    }
    if (generation == worker_->generation()) return sources;
    too_slow_for_[file] = patience_;
    lent_files_.clear();
    deadline_ = {};
    return std::nullopt;
}

const FrameReader::Sources& FrameReader::sources_at(const Process& process, const worker::Describe& where) {
    if (known_.size() >= most_known_addresses) known_.clear();
    Known& known = known_[{where.mapping.file, where.address - where.mapping.start + where.mapping.offset}];
    if (known.has_had_lines) return known.sources;

    auto sources = look_up_lines(process, where);
    known.has_had_lines = sources.has_value();
    if (!sources && !known.sources.empty()) return known.sources;
    known.sources = sources ? std::move(*sources) : stacks_.name_at(process, where);
    known.sources.resize(std::min(known.sources.size(), worker::most_frames));
    for (auto& [frame, in_system_header] : known.sources)
        for (std::string* text : {&frame.function, &frame.file, &frame.module, &frame.build_id})
            *text = printable(*text, 128);
    return known.sources;
}

std::vector<Frame> FrameReader::describe(const Process& process, const std::vector<uint64_t>& trail) {
    Sources all;
    for (const uint64_t address : trail)
        if (const Mapping* mapping = process.code_at(address); mapping != nullptr && !mapping->file.empty())
            for (const worker::Source& source : sources_at(process, {*mapping, address}))
                if (source.frame.function != "_start") all.push_back(source);

    const bool has_own = !std::ranges::all_of(all, std::mem_fn(&worker::Source::in_system_header));
    std::vector<Frame> frames;
    for (const worker::Source& source : all)
        if ((!has_own || !source.in_system_header) && frames.size() < worker::most_frames)
            frames.push_back(source.frame);
    return frames;
}

}  // namespace pmix_watch

// The record's members in JSON, listed once for the writer and the reader. Each calls `fields` with itself
// as `io`, which then takes a value from the struct or puts one there.
#pragma once

#include <fmt/core.h>

#include "model/names.h"
#include "record/record.h"

namespace pmix_watch::json {

struct Form {
    enum class IfEmpty : uint8_t { kept, null, left_out };
    IfEmpty if_empty = IfEmpty::kept;  // the rest is for the reader
    uint64_t limit = 0;                // on a text's length or a number's value, if not the usual one
    bool required = false;
    bool open_ended = false;  // a later release may write a word that this one does not know
    bool in_outline = true;
};

inline constexpr Form nullable{Form::IfEmpty::null}, if_any{Form::IfEmpty::left_out};
inline constexpr Form required{.required = true}, detail{.in_outline = false};
inline constexpr Form short_text{.limit = 256}, list_text{.limit = 1 << 18}, count{.limit = UINT32_MAX};

template <class First, class Second>
void pair_fields(auto& io, const char* first_key, const char* second_key,
                 std::optional<std::pair<First, Second>>& pair) {
    auto first = pair ? std::optional(pair->first) : std::nullopt;
    auto second = pair ? std::optional(pair->second) : std::nullopt;
    io(first_key, first);
    io(second_key, second);
    if (first) pair.emplace(*first, second.value_or(Second()));
}

void fields(auto& io, Who& who) {
    io("ranks", who.ranks, list_text);
    io("count", who.count);
    io("nodes", who.nodes, list_text);
    io("truncated", who.truncated, if_any);
}

void fields(auto& io, Exit& exit) {
    for (const auto& [key, kind] : {std::pair("code", Exit::Kind::code), {"signal", Exit::Kind::signal}}) {
        auto value = exit.kind == kind ? std::optional(exit.value) : std::nullopt;
        io(key, value, if_any);
        if (value) exit = {kind, *value};
    }
}

void fields(auto& io, ExitGroup& group) {
    fields(io, group.who);
    fields(io, group.exit);
}

void fields(auto& io, Frame& frame) {
    io("function", frame.function, {Form::IfEmpty::null, short_text.limit});
    io("file", frame.file, {Form::IfEmpty::null, short_text.limit});
    io("line", frame.line, nullable);
    io("module", frame.module, short_text);
    std::string offset = fmt::format("{:#x}", frame.offset);
    io("offset", offset);
    frame.offset = parse_number<uint64_t>(offset.substr(offset.find('x') + 1), 16).value_or(0);
    io("build_id", frame.build_id, nullable);
}

void fields(auto& io, Group& group) {
    Condition& condition = group.condition;
    fields(io, group.who);
    io("state", condition.state, required);
    io("stage", condition.stage);
    io("call", condition.call.name, nullable);
    io("reason", condition.reason, {.if_empty = Form::IfEmpty::left_out, .open_ended = true});
    io("work", condition.work, {.if_empty = Form::IfEmpty::left_out, .open_ended = true});
    io("inside", condition.inside, if_any);
    io("child", condition.child, if_any);
    io("blocked_on", condition.blocked_on, if_any);
    io("thread", condition.thread, if_any);
    io("exception", condition.exception, if_any);
    io("in_loader", condition.in_loader, if_any);
    io("doubt", condition.doubt, if_any);
    io("exit", condition.exit, if_any);
    io("stack", condition.stack);
    io("main_stack", condition.main_stack, if_any);
    io("library_stack", condition.library_stack, if_any);
    io("second_call", condition.second_call.name, if_any);
    io("second_stack", condition.second_stack, if_any);
}

void fields(auto& io, Stall& stall) {
    io("kind", stall.kind, required);
    io("phase", stall.phase, required);
    io("seconds", stall.duration, required);
    io("limit_reached", stall.limit_reached);
    io("cause", stall.cause, {Form::IfEmpty::left_out, 64});
    io("suspects", stall.suspects, if_any);
    io("place", stall.place, if_any);
    io("started_at", stall.started_at, if_any);
}

void fields(auto& io, StallLengths& lengths) {
    io("deadlock", lengths.deadlock, required);
    io("idle", lengths.idle, required);
    io("busy", lengths.busy, required);
}

void fields(auto& io, Finding& finding) {
    io("code", finding.code, {.limit = 64, .required = true});
    io("severity", finding.severity, required);
    fields(io, finding.who);
    io("summary", finding.summary);
    io("evidence", finding.evidence, detail);
    io("advice", finding.advice, detail);
}

void fields(auto& io, Wireup& wireup) {
    io("connected", wireup.connected);
    io("directories_seconds", wireup.directories);
    io("first_connect_seconds", wireup.first_connect);
    pair_fields(io, "last_connect_seconds", "slowest_node", wireup.last_connect);
}

void fields(auto& io, WaitingShare& share) {
    fields(io, share.who);
    io("samples", share.samples);
    io("waiting", share.waiting);
}

void fields(auto& io, BalanceReport& balance) {
    io("samples", balance.samples);
    io("waiting", balance.waiting);
    io("lost", balance.lost);
    io("cannot_tell", balance.cannot_tell, if_any);
    io("message", balance.message);
    io("ranks", balance.ranks);
    io("nodes", balance.nodes);
}

void fields(auto& io, Record& record) {
    io("job_id", record.id.job, required);
    io("step_id", record.id.step, {.limit = 32, .required = true});
    io("launch", record.id.launch);
    io("restart_count", record.restart_count);
    pair_fields(io, "array_job_id", "array_task_id", record.array);
    io("cluster", record.cluster, short_text);
    io("partition", record.partition, short_text);
    io("account", record.account, {Form::IfEmpty::left_out, short_text.limit});
    io("qos", record.qos, {Form::IfEmpty::left_out, short_text.limit});
    io("job_name", record.job_name, {.limit = 1024});
    io("user", record.user, {.limit = short_text.limit, .required = true});
    io("uid", record.uid, required);
    io("command", record.command);
    io("work_dir", record.work_dir, if_any);
    io("output_file", record.output_file, if_any);
    io("excluded_nodes", record.excluded_nodes, {Form::IfEmpty::left_out, list_text.limit});
    io("launcher", record.launcher, {.open_ended = true});
    io("runtime", record.runtime, {Form::IfEmpty::left_out, 32});
    io("nodes", record.nodes, list_text);
    io("node_count", record.node_count, count);
    io("rank_count", record.rank_count, count);
    io("started_at", record.started_at, required);
    io("updated_at", record.updated_at, required);
    io("ended_at", record.ended_at);
    io("time_limit_at", record.time_limit_at);
    io("verdict", record.verdict, required);
    io("action", record.action, required);
    io("job_action", record.job_action, {.open_ended = true});
    io("ended_by", record.ended_by, {.if_empty = Form::IfEmpty::left_out, .limit = 32});
    io("seconds_since_progress", record.since_progress);
    io("stall", record.stall);
    io("past_stalls", record.past_stalls);
    io("past_stall_count", record.past_stall_count, count);
    io("longest_passed", record.longest_passed, if_any);
    io("longest_unended", record.longest_unended, if_any);
    io("suspects", record.suspects);
    io("findings", record.findings);
    io("groups", record.groups, detail);
    io("stacks_cut", record.stacks_cut);
    io("missing_nodes", record.missing_nodes, list_text);
    io("message", record.message, {.if_empty = Form::IfEmpty::left_out, .in_outline = false});
    io("exits", record.exits, detail);
    io("wireup", record.wireup);
    io("balance", record.balance, {.if_empty = Form::IfEmpty::left_out, .in_outline = false});
    io("placement", record.placement, detail);
    io("settings", record.settings);
    io("versions", record.versions, detail);
}

}  // namespace pmix_watch::json

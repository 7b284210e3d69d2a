#include "record/writer.h"

#include <fmt/core.h>

#include <ctime>
#include <nlohmann/json.hpp>

#include "model/names.h"

namespace pmix_watch {
namespace {

using Json = nlohmann::ordered_json;

Json seconds(Millis duration) {
    return static_cast<double>(duration.count()) / 1000;
}

Json text_or_null(std::string_view text) {
    return text.empty() ? Json() : Json(text);
}

template <class T, class Convert>
Json or_null(const std::optional<T>& value, Convert convert) {
    return value ? Json(convert(*value)) : Json();
}

template <class T, class Convert>
Json list_of(const std::vector<T>& values, Convert convert) {
    Json list = Json::array();
    for (const T& value : values) list.push_back(convert(value));
    return list;
}

Json who_json(const Who& who) {
    Json json = {{"ranks", who.ranks}, {"count", who.count}, {"nodes", who.nodes}};
    if (who.truncated) json["truncated"] = true;
    return json;
}

Json exit_json(const Exit& exit) {
    Json json = Json::object();
    if (exit.kind == Exit::Kind::code) json["code"] = exit.value;
    if (exit.kind == Exit::Kind::signal) json["signal"] = exit.value;
    return json;
}

Json exit_group_json(const ExitGroup& group) {
    Json json = who_json(group.who);
    json.update(exit_json(group.exit));
    return json;
}

Json frame_json(const Frame& frame) {
    return {{"function", text_or_null(frame.function)},
            {"file", text_or_null(frame.file)},
            {"line", frame.line != 0 ? Json(frame.line) : Json()},
            {"module", frame.module},
            {"offset", fmt::format("{:#x}", frame.offset)},
            {"build_id", text_or_null(frame.build_id)}};
}

Json group_json(const Group& group) {
    const Condition& condition = group.condition;
    Json json = who_json(group.who);
    json["state"] = name(condition.state);
    json["stage"] = name(condition.stage);
    json["call"] = text_or_null(condition.call);
    if (condition.reason != Reason::none) json["reason"] = name(condition.reason);
    if (!condition.inside.empty()) json["inside"] = condition.inside;
    if (!condition.child.empty()) json["child"] = condition.child;
    if (!condition.doubt.empty()) json["doubt"] = condition.doubt;
    if (condition.exit) json["exit"] = exit_json(*condition.exit);
    json["stack"] = list_of(condition.stack, frame_json);
    return json;
}

Json stall_json(const Stall& stall) {
    return {{"kind", name(stall.kind)},
            {"phase", name(stall.phase)},
            {"seconds", seconds(stall.duration)},
            {"limit_reached", stall.limit_reached}};
}

Json finding_json(const Finding& finding) {
    Json json = {{"code", finding.code}, {"severity", name(finding.severity)}};
    json.update(who_json(finding.who));
    json["summary"] = finding.summary;
    json["evidence"] = finding.evidence;
    json["advice"] = finding.advice;
    return json;
}

Json wireup_json(const Wireup& wireup) {
    return {{"connected", wireup.connected},
            {"directories_seconds", or_null(wireup.directories, seconds)},
            {"first_connect_seconds", or_null(wireup.first_connect, seconds)},
            {"last_connect_seconds", wireup.last_connect ? seconds(wireup.last_connect->first) : Json()},
            {"slowest_node", wireup.last_connect ? Json(wireup.last_connect->second) : Json()}};
}

}  // namespace

std::string utc_text(WallTime time) {
    const int64_t millis = time.time_since_epoch().count();
    const time_t whole = millis / 1000;
    tm parts{};
    gmtime_r(&whole, &parts);
    return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", parts.tm_year + 1900, parts.tm_mon + 1,
                       parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec, millis % 1000);
}

std::string record_json(const Record& record) {
    Json json;
    json["schema_version"] = record_schema_version;
    json["job_id"] = record.id.job;
    json["step_id"] = record.id.step;
    json["launch"] = record.id.launch;
    json["restart_count"] = record.restart_count;
    json["array_job_id"] = record.array ? Json(record.array->first) : Json();
    json["array_task_id"] = record.array ? Json(record.array->second) : Json();
    json["cluster"] = record.cluster;
    json["partition"] = record.partition;
    json["job_name"] = record.job_name;
    json["user"] = record.user;
    json["uid"] = record.uid;
    json["command"] = record.command;
    json["launcher"] = name(record.launcher);
    json["nodes"] = record.nodes;
    json["node_count"] = record.node_count;
    json["rank_count"] = record.rank_count;
    json["started_at"] = utc_text(record.started_at);
    json["updated_at"] = utc_text(record.updated_at);
    json["ended_at"] = or_null(record.ended_at, utc_text);
    json["time_limit_at"] = or_null(record.time_limit_at, utc_text);
    json["verdict"] = name(record.verdict);
    json["action"] = name(record.action);
    json["seconds_since_progress"] = or_null(record.since_progress, seconds);
    json["stall"] = or_null(record.stall, stall_json);
    json["past_stalls"] = list_of(record.past_stalls, stall_json);
    json["past_stall_count"] = record.past_stall_count;
    json["suspects"] = who_json(record.suspects);
    json["findings"] = list_of(record.findings, finding_json);
    json["groups"] = list_of(record.groups, group_json);
    json["stacks_cut"] = record.stacks_cut;
    json["missing_nodes"] = record.missing_nodes;
    json["exits"] = list_of(record.exits, exit_group_json);
    json["wireup"] = wireup_json(record.wireup);
    json["placement"] = record.placement;
    json["settings"] = record.settings;
    json["versions"] = record.versions;
    return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace pmix_watch

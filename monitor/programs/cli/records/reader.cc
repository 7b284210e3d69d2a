#include "programs/cli/records/reader.h"

#include <iconv.h>

#include "programs/cli/records/json_field.h"

namespace pmix_watch::cli {
namespace {

constexpr size_t longest_list_text = size_t{1} << 18;
constexpr std::string_view left_out_of_outline[] = {"groups",   "exits",  "placement", "versions",
                                                    "evidence", "advice", "wireup"};

Who read_who(const Field& json) {
    return {.ranks = json["ranks"].text(longest_list_text),
            .count = json["count"].number<uint64_t>(),
            .nodes = json["nodes"].text(longest_list_text),
            .truncated = json["truncated"].flag()};
}

Exit read_exit(const Field& json) {
    if (json["signal"]) return {Exit::Kind::signal, json["signal"].number<int>()};
    if (json["code"]) return {Exit::Kind::code, json["code"].number<int>()};
    return {};
}

Frame read_frame(const Field& json) {
    const std::string offset = json["offset"].text();
    return {.function = json["function"].text(256),
            .file = json["file"].text(256),
            .line = json["line"].number<uint32_t>(),
            .module = json["module"].text(256),
            .offset = parse_number<uint64_t>(offset.substr(offset.find('x') + 1), 16).value_or(0),
            .build_id = json["build_id"].text()};
}

Group read_group(const Field& json) {
    return {read_who(json),
            {.state = json["state"].choice<RankState>(),
             .stage = json["stage"].optional(&Field::choice<Stage>).value_or(Stage::connected),
             .reason = named<Reason>(json["reason"].text()).value_or(Reason::none),
             .call = json["call"].text(),
             .stack = json["stack"].list(read_frame),
             .inside = json["inside"].text(),
             .child = json["child"].text(),
             .doubt = json["doubt"].text(),
             .exit = json["exit"].optional(read_exit)}};
}

Stall read_stall(const Field& json) {
    return {.kind = json["kind"].choice<StallKind>(),
            .phase = json["phase"].choice<Phase>(),
            .duration = json["seconds"].seconds(),
            .limit_reached = json["limit_reached"].flag()};
}

Finding read_finding(const Field& json) {
    return {.code = json["code"].required().text(64),
            .severity = json["severity"].choice<Severity>(),
            .who = read_who(json),
            .summary = json["summary"].text(),
            .evidence = json["evidence"].texts(),
            .advice = json["advice"].text()};
}

Wireup read_wireup(const Field& json) {
    Wireup wireup{.connected = json["connected"].number<uint64_t>(),
                  .directories = json["directories_seconds"].optional(&Field::seconds),
                  .first_connect = json["first_connect_seconds"].optional(&Field::seconds)};
    if (const Field last = json["last_connect_seconds"])
        wireup.last_connect.emplace(last.seconds(), json["slowest_node"].text());
    return wireup;
}

void read_launch(const Field& json, Record& record) {
    record.id = {.job = json["job_id"].required().number<uint32_t>(),
                 .step = json["step_id"].required().text(32),
                 .launch = json["launch"].number<uint32_t>()};
    record.restart_count = json["restart_count"].number<uint32_t>();
    if (const Field array = json["array_job_id"])
        record.array.emplace(array.number<uint32_t>(), json["array_task_id"].number<uint32_t>());
    record.cluster = json["cluster"].text(256);
    record.partition = json["partition"].text(256);
    record.job_name = json["job_name"].text(1024);
    record.user = json["user"].required().text(256);
    record.uid = json["uid"].required().number<uint32_t>();
    record.command = json["command"].text();
    record.launcher = named<Launcher>(json["launcher"].text()).value_or(Launcher::srun);
    record.nodes = json["nodes"].text(longest_list_text);
    record.node_count = json["node_count"].number<uint32_t>();
    record.rank_count = json["rank_count"].number<uint32_t>();
    record.placement = json["placement"].texts();
    record.started_at = json["started_at"].time();
    record.updated_at = json["updated_at"].time();
    record.ended_at = json["ended_at"].optional(&Field::time);
    record.time_limit_at = json["time_limit_at"].optional(&Field::time);
    record.settings = json["settings"].texts();
    record.versions = json["versions"].texts();
}

void read_outcome(const Field& json, Record& record) {
    record.verdict = json["verdict"].choice<Verdict>();
    record.action = json["action"].choice<ActionTaken>();
    record.since_progress = json["seconds_since_progress"].optional(&Field::seconds);
    record.stall = json["stall"].optional(read_stall);
    record.past_stalls = json["past_stalls"].list(read_stall);
    record.past_stall_count =
        std::max<uint64_t>(json["past_stall_count"].number<uint32_t>(), record.past_stalls.size());
    record.suspects = read_who(json["suspects"]);
    record.groups = json["groups"].list(read_group);
    record.stacks_cut = json["stacks_cut"].flag();
    record.findings = json["findings"].list(read_finding);
    record.missing_nodes = json["missing_nodes"].text(longest_list_text);
    record.exits = json["exits"].list([](const Field& exit) {
        return ExitGroup{read_who(exit), read_exit(exit)};
    });
    record.wireup = read_wireup(json["wireup"]);
}

std::string from_utf16(std::string bytes) {
    std::string text(bytes.size() * 2, '\0');
    char* in = bytes.data();
    char* out = text.data();
    size_t in_left = bytes.size();
    size_t out_left = text.size();
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == reinterpret_cast<iconv_t>(-1)) throw BadRecord("in UTF-16; save it as UTF-8");
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    if (in_left != 0) throw BadRecord("damaged: not valid UTF-16");
    return text.erase(text.size() - out_left);
}

}  // namespace

std::string as_utf8(std::string bytes) {
    if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) return from_utf16(std::move(bytes));
    if (bytes.starts_with("\xef\xbb\xbf")) bytes.erase(0, 3);
    return bytes;
}

Record parse_record(std::string_view json, Detail detail) {
    if (trimmed(json).empty()) throw BadRecord("empty");
    // The parser would take one for the end of the text.
    if (json.find('\0') != std::string_view::npos) throw BadRecord("damaged: it holds a NUL byte");
    Json document;
    JsonBuilder builder(
        document,
        std::span(left_out_of_outline).first(detail == Detail::outline ? std::size(left_out_of_outline) : 0));
    Json::sax_parse(json.data(), json.data() + json.size(), &builder);
    if (!document.contains("schema_version")) throw BadRecord("not a pmix-watch record");
    const Field root(&document, "the record");
    if (const int version = root["schema_version"].number<int>(); version > record_schema_version)
        throw BadRecord(fmt::format("in the newer format {}, and this pmix-watch reads format {}: upgrade it",
                                    version, record_schema_version));
    Record record;
    read_launch(root, record);
    read_outcome(root, record);
    return record;
}

std::string json_string(std::string_view text) {
    return Json(text).dump(-1, ' ', true, Json::error_handler_t::replace);
}

std::string ascii_json(std::string_view json) {
    const auto is_plain = [](char byte) { return static_cast<uint8_t>(byte) < 0x7f; };
    std::string text;
    for (auto next = json.begin(); next != json.end();) {
        const auto odd = std::find_if_not(next, json.end(), is_plain);
        std::remove_copy(next, odd, std::back_inserter(text), '\r');
        next = std::find_if(odd, json.end(), is_plain);
        const std::string escaped = json_string({odd, next});
        text += escaped.substr(1, escaped.size() - 2);
    }
    return std::string(trimmed(text)) + '\n';
}

}  // namespace pmix_watch::cli

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "cli/base/lists.h"
#include "cli/base/terminal.h"
#include "cli/base/times.h"
#include "cli/commands/columns.h"
#include "cli/commands/commands.h"
#include "cli/records/scan.h"
#include "cli/show/story.h"
#include "record/ordered_json.h"

namespace pmix_watch::cli {
namespace {

constexpr size_t widest_usual_column = 30;

// A row's cells share one string to save memory. A record's text has no controls, so no cell holds this.
constexpr char cell_end = '\t';

struct Row {
    std::tuple<uint32_t, uint32_t, uint32_t, int64_t, uint32_t> order;  // sacct's
    Verdict verdict;
    std::string cells;
};

Row make_row(const Record& record, const std::vector<Column>& columns) {
    const auto [job, task] = record.array.value_or(std::pair(record.id.job, 0));
    const int64_t step = parse_number<int64_t>(record.id.step).value_or(-1);
    Row row{{job, task, record.restart_count, step, record.id.launch}, record.verdict};
    row.cells =
        join(mapped(columns, [&](const Column& column) { return column.value(record); }), {&cell_end, 1});
    row.cells.shrink_to_fit();
    return row;
}

// Keeps a cell from splitting its line, and from being a formula or a quotation in a spreadsheet.
std::string parsable_cell(std::string_view cell) {
    std::string text = !cell.empty() && contains("=+-@\"", trimmed(cell).substr(0, 1)) ? "'" : "";
    for (const char letter : cell) text += letter == '|' ? "\\x7c" : std::string_view(&letter, 1);
    return text;
}

void print_parsable(const std::vector<Row>& rows, const std::vector<Column>& columns, bool with_header) {
    if (with_header)
        print(join(mapped(columns, [](const Column& column) { return std::string(column.name); }), "|") +
              '\n');
    for (const Row& row : rows) print(join(mapped(split(row.cells, cell_end), parsable_cell), "|") + '\n');
}

// Row by row, to save memory, and each on a line of its own.
void print_json(const std::vector<Row>& rows, const std::vector<Column>& columns) {
    using Json = OrderedJson;
    print("[");
    for (const Row& row : rows) {
        Json object;
        auto column = columns.begin();
        for (const std::string_view cell : split(row.cells, cell_end)) {
            Json& value = object[std::string(column->json_key)];
            if (!cell.empty())
                value = column->is_number ? Json(parse_number<int64_t>(cell).value_or(0)) : Json(cell);
            ++column;
        }
        std::string line = object.dump(0, ' ', true, Json::error_handler_t::replace);
        std::ranges::replace(line, '\n', ' ');
        print((&row == &rows.front() ? "\n  " : ",\n  ") + line);
    }
    print("\n]\n");
}

// As in sacct, a '+' marks a cell that was cut.
std::string fitted(std::string_view cell, size_t width) {
    if (display_width(cell) <= width) return padded(cell, width);
    size_t end = 0;
    while (display_width(cell.substr(0, end + 1)) < width) ++end;
    return std::string(cell.substr(0, end)) + '+';
}

std::vector<size_t> column_widths(const std::vector<Row>& rows, const std::vector<Column>& columns,
                                  size_t most) {
    std::vector<size_t> widths(columns.size());
    for (const Row& row : rows) {
        const auto cells = split(row.cells, cell_end);
        for (size_t index = 0; index < columns.size(); ++index)
            widths[index] = std::max(widths[index], std::min(display_width(cells[index]), most));
    }
    for (size_t index = 0; index < columns.size(); ++index)
        widths[index] = columns[index].width != 0 ? columns[index].width
                                                  : std::max(widths[index], columns[index].name.size());
    return widths;
}

void print_table(const std::vector<Row>& rows, const std::vector<Column>& columns,
                 const ListOptions& options) {
    const auto widths = column_widths(rows, columns, options.format.empty() ? widest_usual_column : 1000);
    const auto print_line = [&](auto cell_at) {
        std::string line;
        for (size_t index = 0; index < columns.size(); ++index) line += cell_at(index) + ' ';
        print(line.erase(line.find_last_not_of(' ') + 1) + '\n');
    };
    if (!options.no_header) {
        print_line([&](size_t index) { return fitted(columns[index].name, widths[index]); });
        print_line([&](size_t index) { return std::string(widths[index], '-'); });
    }
    for (const Row& row : rows) {
        const auto cells = split(row.cells, cell_end);
        print_line([&](size_t index) {
            return painted(fitted(cells[index], widths[index]),
                           columns[index].name == "Verdict" ? verdict_colour(row.verdict) : Colour::plain);
        });
    }
}

std::vector<Row> collect_rows(const SelectionOptions& options, const std::vector<Column>& columns) {
    const Selection selection = Selection::from(options, "today");
    const std::vector<Root> roots = find_roots(options.dir);
    std::vector<Row> rows;
    scan_records(roots, selection, [&](const Folder&, const std::string&, const Record& record) {
        rows.push_back(make_row(record, columns));
    });
    std::sort(rows.begin(), rows.end(), [](const Row& left, const Row& right) {
        return std::tie(left.order, left.cells) < std::tie(right.order, right.cells);
    });
    if (rows.empty() && isatty(STDOUT_FILENO) == 1)
        note(fmt::format(
            "no matching record in {}{}", describe_roots(roots),
            selection.start ? " since " + local_text(*selection.start) + "; -S sets the start" : ""));
    return rows;
}

}  // namespace

ExitCode list(const ListOptions& options) {
    if (options.help_format) {
        for (const Column& column : all_columns()) print(fmt::format("{}\n", column.name));
        return ExitCode::ok;
    }
    const std::vector<std::string> usual = {std::string(options.json                      ? "all"
                                                        : options.selection.limit_reached ? columns_at_a_limit
                                                                                          : usual_columns)};
    const std::vector<Column> columns = parse_columns(options.format.empty() ? usual : options.format);
    const std::vector<Row> rows = collect_rows(options.selection, columns);
    if (options.json)
        print_json(rows, columns);
    else if (options.parsable)
        print_parsable(rows, columns, !options.no_header);
    else
        print_table(rows, columns, options);
    return ExitCode::ok;
}

}  // namespace pmix_watch::cli

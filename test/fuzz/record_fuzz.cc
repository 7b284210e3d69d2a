// Records, which any user can write and root may show.
#include "../unit/cli/samples.h"
#include "base/text.h"
#include "cli/show/page.h"
#include "cli/show/text_report.h"
#include "record/reader.h"
#include "target.h"

namespace pmix_watch {
namespace {

std::optional<Record> read(const std::string& bytes, Detail detail) {
    try {
        return parse_record(as_utf8(bytes), detail);
    } catch (const BadRecord&) {
        return std::nullopt;
    }
}

}  // namespace

void fuzz(std::string_view input) {
    const std::string bytes(input);
    const bool listed = read(bytes, Detail::outline).has_value();
    const auto record = read(bytes, Detail::everything);
    if (!record) return;
    expect(listed, "a record that can be shown can be listed");
    expect_safe_to_print(cli::full_text({.record = *record}, {}));
    expect(read(ascii_json(as_utf8(bytes)), Detail::everything).has_value(), "--json prints a record");
    expect(!contains(cli::html_page({&*record}, {}), "<script"), "job text stays text in the page");
}

std::vector<std::string> seeds() {
    std::string hostile = cli::sample_json();
    hostile.replace(hostile.find("absent_rank"), 0, R"(<script>\u001b)");
    return {cli::sample_json("healthy"), cli::sample_json(), hostile};
}

}  // namespace pmix_watch

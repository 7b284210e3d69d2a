#include "inspect/dependencies.h"

#include <set>

#include "base/files.h"
#include "base/text.h"
#include "catch.h"
#include "fake_node.h"

namespace pmix_watch::worker {
namespace {

std::set<std::string> listed_by_ldd(const std::string& program) {
    const std::unique_ptr<FILE, int (*)(FILE*)> ldd(popen(("ldd " + program).c_str(), "r"), pclose);
    const std::string text = read_all(fileno(ldd.get()), 1 << 20).value_or("");
    std::set<std::string> paths;
    for (const std::string_view line : split(text, '\n'))
        for (const std::string_view word : words(line))
            if (word.starts_with('/')) paths.insert(std::filesystem::canonical(word));
    return paths;
}

TEST_CASE("a program's libraries are those that the loader finds") {
    const std::string program =
        GENERATE(as<std::string>(), "/bin/ls", std::filesystem::read_symlink("/proc/self/exe").string());
    std::set<std::string> found;
    for (const auto& path : dependencies_of(program, "", 400)) found.insert(std::filesystem::canonical(path));
    CHECK(found == listed_by_ldd(program));
    CHECK(dependencies_of(program, "", 1).size() == 1);
}

TEST_CASE("LD_LIBRARY_PATH comes first, where it has a library of that name") {
    const std::filesystem::path usual = dependencies_of("/bin/sh", "", 1).at(0);
    const FakeNode node;
    const std::string name = usual.filename();
    node.put("/text/" + name, "not a library");
    node.put("/copy/other", "");
    std::filesystem::copy(usual, node.path("/copy/" + name));

    CHECK(dependencies_of("/bin/sh", node.path("/text"), 1).at(0) == usual);
    CHECK(dependencies_of("/bin/sh", node.path("/text") + ':' + node.path("/copy"), 1).at(0) ==
          node.path("/copy/" + name));
    CHECK(dependencies_of(node.path("/text/" + name), "", 400).empty());
}

}  // namespace
}  // namespace pmix_watch::worker

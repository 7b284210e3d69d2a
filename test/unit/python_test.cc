// Reading Python's structures, above all those that are torn or forged, and choosing the user's frames.
#include <fcntl.h>
#include <fmt/core.h>

#include "base/text.h"
#include "catch.h"
#include "inspect/python/line_table.h"
#include "inspect/python/reader.h"
#include "process/python_frames.h"
#include "python_image.h"

using namespace pmix_watch;
using namespace std::string_view_literals;

namespace {

const std::string standard_library = "/usr/lib/python3.11/", installed = standard_library + "site-packages/";

std::string places_in(const std::vector<Frame>& frames) {
    std::vector<std::string> places;
    places.reserve(frames.size());
    for (const Frame& frame : frames) places.push_back(fmt::format("{}:{}", frame.file, frame.line));
    return join(places, " ");
}

// The paths are given from the outside in, and each frame is on the line of its depth.
worker::PythonStack stack_through(const std::vector<std::string>& paths) {
    PythonImage image;
    uint32_t line = 0;
    for (const std::string& path : paths) image.call(path, "run", ++line);
    return image.read();
}

bool is_garbled(const worker::PythonStack& stack) {
    return stack.trouble == worker::PythonStack::Trouble::garbled && stack.frames.empty();
}

}  // namespace

TEST_CASE("Each form of Python's line table gives the lines that dis shows") {
    // Of one function, with a step back and a gap of 300 lines.
    const auto lines = [](unsigned minor, std::string_view table, std::initializer_list<uint64_t> offsets) {
        std::vector<uint32_t> found;
        for (const uint64_t offset : offsets)
            found.push_back(python::line_at(minor, table, 1, offset).value_or(0));
        return found;
    };
    const std::vector<uint32_t> expected{2, 3, 2, 2, 304};
    CHECK(lines(8, "\x00\x01\x04\x01\x02\xff\x04\x7f\x00\x7f\x00\x30"sv, {2, 4, 6, 8, 10}) == expected);
    CHECK(lines(10, "\x04\x01\x02\x01\x04\xff\x00\x7f\x00\x7f\x08\x30"sv, {2, 4, 6, 8, 10}) == expected);
    CHECK(lines(14, "\x80\x00\xdc\x04\x05\x80\x61\xd8\x06\x07\xf4\x03\x01\x05\x09\xf4\x5c\x09\x00\x0c\x0d"sv,
                {12, 14, 16, 24, 26}) == expected);
}

TEST_CASE("A line table that is cut short or leaves the range of lines does no harm") {
    CHECK(python::line_at(10, "\x02\x01\x02\x80"sv, 5, 2) == 6U);
    CHECK(python::line_at(8, "\x00"sv, 5, 0) == 5U);
    CHECK(python::line_at(11, "\xe8"sv, 5, 0) == 5U);
    CHECK_FALSE(python::line_at(8, "\x00\xf0"sv, 5, 0));
    CHECK_FALSE(python::line_at(11, "\xd8"sv, INT32_MAX, 0));
    CHECK_FALSE(python::line_at(11, "\xe8" + std::string(100, '\x7f'), 5, 0));
}

TEST_CASE("Python's text of every width becomes UTF-8, and is cut") {
    PythonImage image;
    const auto read = [&](uint64_t address) {
        python::Objects objects(PythonImage::reader_of(image.memory), image.layout);
        const std::string text = objects.text(address);
        return objects.failed() ? "failed" : text;
    };
    CHECK(read(image.text("step")) == "step");
    CHECK(read(image.text("\xf6", 1, false)) == "ö");
    CHECK(read(image.text("\xc0\x03\x51\x7f", 2, false)) == "π网");
    CHECK(read(image.text("\x42\xf6\x01\x00"sv, 4, false)) == "🙂");
    CHECK(read(image.text("\xff\xdc", 2, false)) == "\xff");
    CHECK(read(image.text(std::string(5000, 'a'))).size() == python::Objects::longest_text);
    CHECK(read(image.text("\xff\xff\xff\xff", 4, false)) == "failed");
    CHECK(read(image.text("abc", 3)) == "failed");
    CHECK(read(image.thread) == "failed");
}

TEST_CASE("Only the versions of Python that are known have a layout") {
    for (const uint64_t version :
         {0x0UL, 0x020712f0UL, 0x030711f0UL, 0x030f00f0UL, 0x040b00f0UL, 0x1030b00f0UL})
        CHECK_FALSE(python::layout_of(version, ""));
    std::string table = "xdebugpy" + std::string(python::runtime_table_size, '\0');
    table.replace(8, 4, "\xf0\x00\x0e\x03"sv);
    CHECK(python::layout_of(0x030e00f0, table));
    CHECK_FALSE(python::layout_of(0x030d00f0, table));
    CHECK_FALSE(python::layout_of(0x030e00f0, table.substr(0, 100)));
    table[8] = '\xb1';
    CHECK_FALSE(python::layout_of(0x030e00b1, table));
}

TEST_CASE("A Python thread is found by its own marks, and never guessed") {
    PythonImage image;
    image.call("solver.py", "step", 7);
    image.put(image.thread + image.layout.thread.tid.value_or(0), 12);
    CHECK(places_in(image.read().frames) == "solver.py:7");
    CHECK(places_in(image.read({.tid = 12}).frames) == "solver.py:7");
    for (const python::ThreadMarks& other :
         {python::ThreadMarks{}, {.tid = 13}, {PythonImage::pthread - 8, 12}, {PythonImage::pthread + 4096}})
        CHECK(image.read(other).frames.empty());
}

TEST_CASE("A Python stack starts at the user's own code") {
    const std::string runpy = "<frozen runpy>", queue = standard_library + "queue.py";
    auto stack =
        stack_through({runpy, installed + "mpi4py/run.py", "farm.py", installed + "h5py/__init__.py", queue});
    CHECK(places_in(stack.frames) == "farm.py:3 run.py:2 <frozen runpy>:1");
    CHECK(stack.inside == "h5py.run");

    stack = stack_through({"/venv/bin/solve", installed + "solver/cli.py", installed + "h5py/files.py"});
    CHECK(places_in(stack.frames) == "cli.py:2 solve:1");
    CHECK(stack.own_package == "solver");

    CHECK(places_in(stack_through({"/home/a/bin/solve", queue}).frames) == "solve:1");
    CHECK(places_in(stack_through({"<string>", queue}).frames) == "<string>:1");
    CHECK(places_in(stack_through({"a.py", "<string>"}).frames) == "a.py:1");
    CHECK(places_in(stack_through({runpy, queue}).frames) == "queue.py:2 <frozen runpy>:1");
}

TEST_CASE("Of the compiled frames around Python's, only the user's own stay") {
    const std::vector<Mapping> code{{.path = installed + "h5py/h5f.so"},
                                    {.path = installed + "solver/core.so"},
                                    {.path = installed + "mpi4py/MPI.so"},
                                    {.path = standard_library + "lib-dynload/select.so"}};
    const worker::PythonStack python{
        .interpreter = "/bin/any", .frames = {{"f", "a.py", 9}}, .own_package = "solver"};
    const auto mixed = [&](std::string_view modules) {
        std::vector<Frame> native;
        for (const std::string_view module : words(modules))
            native.push_back({module == "host" ? "main" : "f", std::string(module), 1, std::string(module)});
        return places_in(mixed_stack(native, python, code));
    };
    CHECK(mixed("select.so any") == "a.py:9");
    CHECK(mixed("libhdf5.so h5f.so any") == "a.py:9");
    CHECK(mixed("MPI.so libmine.so core.so any libmine.so any") == "libmine.so:1 core.so:1 a.py:9");
    CHECK(mixed("any any host") == "a.py:9 host:1");
}

TEST_CASE("A Python structure that never ends or makes no sense gives no frames") {
    PythonImage image;
    const python::Layout& layout = image.layout;
    const uint64_t outer = image.call("solver.py", "<module>", 20),
                   inner = image.call("solver.py", "step", 7);
    const auto word_at = [&](uint64_t address) {
        return python::Objects(PythonImage::reader_of(image.memory), layout).number(address);
    };
    const auto with = [&](uint64_t address, uint64_t word,
                          const python::ThreadMarks& marks = PythonImage::marks) {
        PythonImage damaged = image;
        damaged.put(address, word);
        return damaged.read(marks);
    };
    const uint64_t code = word_at(inner + layout.frame.code);
    CHECK(is_garbled(with(outer + layout.frame.caller, inner)));
    CHECK(is_garbled(with(outer + layout.frame.caller, UINT64_MAX)));
    CHECK(is_garbled(with(inner + layout.frame.code, word_at(code + layout.code.name))));
    CHECK(is_garbled(with(inner + layout.frame.instruction, code + 4096)));
    CHECK(is_garbled(with(word_at(code + layout.code.lines) + 16, uint64_t{1} << 40)));
    CHECK(is_garbled(with(image.thread + layout.thread.next, image.thread, {.tid = 1})));
    CHECK(is_garbled(with(image.interpreter + layout.interpreter.next, image.interpreter, {.tid = 1})));

    const uint64_t exception = image.handle("KeyError");
    CHECK(with(exception + 48, exception).exception == "KeyError");
    CHECK(with(word_at(exception + 40) + 16, word_at(exception + 40)).exception == "KeyError");
    const worker::PythonStack stack = with(exception + 40, UINT64_MAX);
    CHECK((stack.exception.empty() && stack.frames.size() == 2));
}

TEST_CASE("A very deep Python stack is cut") {
    const auto stack = stack_through(std::vector<std::string>(2 * python::Runtime::deepest_stack, "a.py"));
    REQUIRE(stack.frames.size() == worker::most_frames);
    CHECK(stack.frames.front().line == 2 * python::Runtime::deepest_stack);
}

TEST_CASE("a Python whose memory is gone is not one of an unknown version") {
    using Trouble = worker::PythonStack::Trouble;
    const auto trouble_with = [](const char* memory) {
        const auto file =
            std::make_shared<worker::ElfFile>(UniqueFd(open("/usr/bin/python3", O_PATH | O_CLOEXEC)));
        const worker::Attach layout{.code = {{.start = 1 << 20, .end = 2 << 20, .file = "python"}}};
        const worker::AddressSpace space(UniqueFd(open(memory, O_RDONLY | O_CLOEXEC)), layout,
                                         {{"python", file}});
        return python::Reader().read(space, {}).trouble;
    };
    CHECK(trouble_with("/dev/zero") == Trouble::unknown_version);
    CHECK(trouble_with("/dev/null") == Trouble::none);
}

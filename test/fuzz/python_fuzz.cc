// A Python process's memory, under every version's layout, and its line tables.
#include "../unit/python_image.h"
#include "inspect/python/line_table.h"
#include "target.h"

namespace pmix_watch {

void fuzz(std::string_view input) {
    for (const unsigned minor : {9, 10, 11})
        python::line_at(minor, input.substr(0, 256), INT32_MAX - 9, input.size());
    for (uint64_t minor = 8; minor <= 14; ++minor) {
        const auto layout = python::layout_of(0x030000f0 | minor << 16, input);
        if (!layout) continue;
        python::Runtime runtime(PythonImage::reader_of(input), *layout, PythonImage::runtime);
        const auto stack = python::stack_of(runtime, PythonImage::marks, PythonImage::marks, 24);
        expect(stack.frames.size() <= 24, "a stack is cut");
        expect(stack.trouble == worker::PythonStack::Trouble::none || stack.frames.empty(),
               "what makes no sense gives no frames");
    }
}

std::vector<std::string> seeds() {
    PythonImage image;
    image.call("/home/a/solver.py", "step", 7);
    image.handle("KeyError");
    image.call("/usr/lib/python3.11/queue.py", "get", 171);
    std::string table = "xdebugpy" + std::string(python::runtime_table_size, '\0');
    table.replace(8, 4, "\xf0\0\x0e\x03", 4);
    return {image.memory, table, "\xf0\x03\x01\x01\x01\xe8\x42\x01\xd9\x04\x05"};
}

}  // namespace pmix_watch

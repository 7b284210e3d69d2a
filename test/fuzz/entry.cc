// Joins a target to libFuzzer.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "base/text.h"
#include "target.h"

namespace pmix_watch {

void expect(bool holds, const char* property) {
    if (holds) return;
    std::fprintf(stderr, "expected that %s\n", property);
    std::abort();
}

void expect_safe_to_print(std::string_view text) {
    for (const std::string_view line : split(text, '\n'))
        expect(printable(line, SIZE_MAX) == line, "output is valid UTF-8 without control characters");
}

}  // namespace pmix_watch

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
    const char* corpus = std::getenv("WRITE_SEEDS_TO");
    if (corpus == nullptr) return 0;
    int number = 0;
    for (const std::string& seed : pmix_watch::seeds())
        std::ofstream(std::string(corpus) + "/seed-" + std::to_string(++number)) << seed;
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    pmix_watch::fuzz({reinterpret_cast<const char*>(data), size});
    return 0;
}

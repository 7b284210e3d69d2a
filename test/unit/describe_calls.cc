// For test_call_tables.py: prints a line for each symbol in its arguments, with what is known of that call.
#include <iostream>

#include "calls.h"

using namespace pmix_watch;

int main(int argc, char** argv) {
    for (int index = 1; index < argc; ++index) {
        const std::string call = call_of_symbol(argv[index]).value_or("");
        const std::pair<const char*, bool> traits[] = {
            {"listed", class_of(call).has_value()},
            {"local", kind_of(call) == CallKind::local},
            {"polling", kind_of(call) == CallKind::polling},
            {"communicating", kind_of(call) == CallKind::communicating},
            {"collective", is_collective(call)},
            {"dynamic", reaches_other_launches(call)},
            {"one_sided", is_one_sided(call)},
            {"window_lock", takes_window_lock(call)},
            {"file", is_file_call(call)},
        };
        for (const auto& [name, holds] : traits)
            if (holds) std::cout << name << ' ';
        std::cout << '\n';
    }
}

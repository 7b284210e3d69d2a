#include "model/facts.h"

#include "base/text.h"

namespace pmix_watch {

Fact::Fact() = default;
Fact::Fact(const Fact& other) = default;
Fact::Fact(Fact&& other) noexcept = default;
Fact& Fact::operator=(const Fact& other) = default;
Fact& Fact::operator=(Fact&& other) noexcept = default;
Fact::~Fact() = default;

Fact Fact::printable() const {
    const auto clean = []<class T>(T& field) {
        if constexpr (std::is_same_v<T, std::string>) field = pmix_watch::printable(field, 512);
    };
    return std::visit(
        [&]<class T>(T seen) -> Fact {
            if constexpr (codec::has_fields<T>)
                std::apply([&](auto&... field) { (clean(field), ...); }, seen.fields());
            return seen;
        },
        what);
}

std::strong_ordering Fact::operator<=>(const Fact& other) const {
    return what <=> other.what;
}

}  // namespace pmix_watch

#include "model/balance.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace pmix_watch::balance {
namespace {

constexpr size_t most_with_sites = 16;
constexpr size_t most_ranges = 8;
constexpr std::array all_counts{&Counts::ranks,   &Counts::samples,        &Counts::rounds,
                                &Counts::waiting, &Counts::in_collectives, &Counts::on_gpu,
                                &Counts::asleep,  &Counts::queued,         &Counts::stolen};

// A unit with few samples may wait little by chance.
double most_waiting(const Unit& unit) {
    const auto rounds = static_cast<double>(std::max<uint64_t>(unit.counts.rounds, 1));
    return unit.counts.waiting_share() + 1 / std::sqrt(rounds);
}

}  // namespace

void add_sites(Sites& sites, const Sites& more, size_t most) {
    std::vector<std::pair<Site, uint64_t>> all(sites.begin(), sites.end()), kept;
    all.insert(all.end(), more.begin(), more.end());
    const auto count_of = &std::pair<Site, uint64_t>::second;
    std::ranges::stable_sort(all, std::greater<>(), count_of);
    for (const auto& entry : all) {
        const auto same = std::ranges::find_if(kept, [&site = entry.first](const auto& one) {
            return std::tie(one.first.call, one.first.frame.function, one.first.frame.module) ==
                   std::tie(site.call, site.frame.function, site.frame.module);
        });
        if (same == kept.end())
            kept.push_back(entry);
        else
            same->second += entry.second;
    }
    std::ranges::stable_sort(kept, std::greater<>(), count_of);
    kept.resize(std::min(kept.size(), most));
    sites = {kept.begin(), kept.end()};
}

void Counts::add(const Counts& other) {
    for (const auto count : all_counts) this->*count += other.*count;
}

Counts Counts::without(const Counts& part) const {
    Counts rest = *this;
    for (const auto count : all_counts) rest.*count -= std::min(rest.*count, part.*count);
    return rest;
}

uint8_t Counts::waiting_percent() const {
    return static_cast<uint8_t>(std::lround(100 * std::min(waiting_share(), 1.0)));
}

void Level::add(Unit unit) {
    if (unit.counts.rounds < fewest_samples) return;
    unit.who.keep_first_ranges(most_ranges);
    ++by_percent[unit.counts.waiting_percent()];
    least.push_back(std::move(unit));
}

void Level::merge(const Level& other) {
    for (const auto& [percent, count] : other.by_percent) by_percent[percent] += count;
    least.insert(least.end(), other.least.begin(), other.least.end());
    keep(most_listed);
}

void Level::keep(size_t count) {
    std::ranges::stable_sort(least, {}, most_waiting);
    least.resize(std::min(least.size(), count));
    for (size_t index = std::min(most_with_sites, count / 4); index < least.size(); ++index)
        least[index].work.clear();
}

uint64_t Level::count() const {
    uint64_t sum = 0;
    for (const auto& [percent, count] : by_percent) sum += count;
    return sum;
}

void Balance::merge(const Balance& other) {
    if (other.all.samples == 0) return;
    all.add(other.all);
    ranks.merge(other.ranks);
    nodes.merge(other.nodes);
    add_sites(work, other.work, most_sites);
    add_sites(waits, other.waits, most_sites);
}

void Balance::cut_to(size_t bytes) {
    for (size_t count = Level::most_listed / 2; count > 0 && encode(*this).size() > bytes; count /= 2) {
        ranks.keep(count);
        nodes.keep(count);
        add_sites(work, {}, count);
        add_sites(waits, {}, count);
    }
}

}  // namespace pmix_watch::balance

// What does it cost to fill and search three containers? Counters give each figure at once, and regions keep
// the same for `tally report`.
//
//     c++ -std=c++17 -O2 containers.cpp -o containers $(pkg-config --cflags --libs tally)
#include <tally.hpp>

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <random>
#include <set>
#include <unordered_set>

using keys = std::vector<unsigned>;

class sorted_vector
{
  public:
    sorted_vector(keys::const_iterator first, keys::const_iterator last) : items_(first, last)
    {
        std::sort(items_.begin(), items_.end());
    }

    std::size_t count(unsigned key) const
    {
        return std::binary_search(items_.begin(), items_.end(), key);
    }

  private:
    keys items_;
};

template <class container> static container fill(const keys &all)
{
    const tally::region region("fill");
    return container(all.begin(), all.end());
}

template <class container> static bool holds(const container &filled, const keys &all)
{
    const tally::region region("search");
    return std::all_of(all.begin(), all.end(), [&](unsigned key) { return filled.count(key) > 0; });
}

template <class container> static bool measure(const char *name, const keys &all)
{
    const tally::region region(name);
    tally::counters counters{"task-clock", "page-faults"};
    const bool is_right = holds(fill<container>(all), all);
    const tally::reading cost = counters.stop();
    std::cout << std::left << std::setw(16) << name << std::right << std::setw(6)
              << cost["task-clock"] / all.size() << " ns a key" << std::setw(8) << cost["page-faults"]
              << " page faults\n";
    return is_right;
}

int main()
try {
    keys all(100'000);
    std::generate(all.begin(), all.end(), std::mt19937());
    const bool is_right = measure<sorted_vector>("sorted vector", all) &&
                          measure<std::unordered_set<unsigned>>("unordered_set", all) &&
                          measure<std::set<unsigned>>("set", all);
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
}

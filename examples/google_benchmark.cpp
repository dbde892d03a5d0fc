// Adds counts for each iteration to a Google Benchmark.
//
//     c++ -std=c++17 -O2 google_benchmark.cpp -o google_benchmark $(pkg-config --cflags --libs tally
//     benchmark)
#include <benchmark/benchmark.h>
#include <tally.hpp>

#include <cstring>
#include <sys/mman.h>

constexpr std::size_t buffer_size = 1 << 20;

// Hardware events are added where this machine counts them.
static std::vector<std::string> events()
{
    std::vector<std::string> names{"page-faults"};
    tally::check(PAPI_library_init(PAPI_VER_CURRENT));
    for (const char *name : {"instructions", "cycles"})
        if (PAPI_query_named_event(name) == PAPI_OK)
            names.emplace_back(name);
    return names;
}

// Runs the benchmark's loop, and reports each event's mean over the iterations of all threads.
template <class function> static void run_counted(benchmark::State &state, function iteration)
try {
    tally::counters counters(events());
    for ([[maybe_unused]] auto _ : state)
        iteration();
    for (const tally::measurement &event : counters.stop())
        state.counters[event.name] = benchmark::Counter(event.value, benchmark::Counter::kAvgIterations);
} catch (const tally::error &error) {
    state.SkipWithError(error.what());
}

static void fill(void *buffer)
{
    std::memset(buffer, 1, buffer_size);
    benchmark::DoNotOptimize(buffer);
    benchmark::ClobberMemory();
}

static void fresh_buffer(benchmark::State &state)
{
    run_counted(state, [] {
        void *buffer = mmap(nullptr, buffer_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (buffer == MAP_FAILED)
            throw std::bad_alloc();
        fill(buffer);
        munmap(buffer, buffer_size);
    });
}
BENCHMARK(fresh_buffer);

static void reused_buffer(benchmark::State &state)
{
    std::vector<char> buffer(buffer_size);
    run_counted(state, [&] { fill(buffer.data()); });
}
BENCHMARK(reused_buffer);

BENCHMARK_MAIN();

// tally.hpp on the real kernel, where each fresh page takes one fault. The script beside this checks the
// regions.
#include <tally.hpp>

#include <filesystem>
#include <iostream>
#include <optional>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)

constexpr int pages = 1000, stray_faults = 200;
static int failures;

static void expect(bool holds, const char *condition, int line)
{
    if (!holds)
        std::cout << __FILE__ << ':' << line << ": FAILED: " << condition << std::endl;
    failures += !holds;
}

__attribute__((no_sanitize("address"))) static void touch(int count)
{
    const long page = sysconf(_SC_PAGESIZE);
    void *const memory =
        mmap(nullptr, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < count; i++)
        static_cast<volatile char *>(memory)[i * page] = 1;
    munmap(memory, count * page);
}

static bool about(long long faults, int touched)
{
    return faults >= touched && faults <= touched + stray_faults;
}

template <class function> static bool refuses(tally_failure_kind kind, const char *words, function action)
{
    try {
        action();
    } catch (const tally::error &error) {
        const std::string sentence = error.what();
        const bool is_right = error.kind() == kind && error.code() < 0 && *error.cause() &&
                              sentence.find(words) != std::string::npos &&
                              sentence.find(error.remedy()) != std::string::npos;
        if (!is_right)
            std::cout << tally_failure_kind_name(error.kind()) << ": " << sentence << '\n';
        return is_right;
    }
    return false;
}

static long descriptors()
{
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

static void counters_start_read_and_stop()
{
    tally::counters counters{"task-clock", "page-faults"};
    touch(pages);
    const tally::reading first = counters.read();
    touch(pages);
    EXPECT(about(first["page-faults"], pages) && first["task-clock"] > 0);
    EXPECT(about(counters["page-faults"], 2 * pages));
    EXPECT(first.begin()->name == "task-clock" && first.at("page-faults").share == 1);

    const long long at_stop = counters.stop()["page-faults"];
    touch(pages);
    EXPECT(about(at_stop, 2 * pages) && counters["page-faults"] == at_stop);
    EXPECT(counters.stop()["page-faults"] == at_stop);
    for (int round = 0; round < 2; round++) {
        counters.start();
        touch(pages);
        EXPECT(about(counters["page-faults"], pages));
    }
}

static void counters_move_and_give_back_their_descriptors()
{
    const long before = descriptors();
    {
        tally::counters first{"page-faults"}, second({"task-clock"}, tally::multiplex | tally::inherit);
        touch(pages);
        second = std::move(first);
        tally::counters third(std::move(second));
        EXPECT(about(third["page-faults"], pages));
        const tally::measurement faults = third.read().at("page-faults");
        EXPECT(faults.low == faults.value && faults.high == faults.value);
        // Nothing stands in for this event, and counts from getrusage keep no descriptor.
        const bool has_perf_event = PAPI_query_named_event("alignment-faults") == PAPI_OK;
        EXPECT((descriptors() > before) == has_perf_event);
    }
    EXPECT(refuses(TALLY_FAILURE_UNKNOWN_EVENT, "did you mean", [] {
        tally::counters counters{"task-clock", "page-fault"};
    }));
    EXPECT(descriptors() == before);
}

static void other_threads_count_only_with_inherit()
{
    tally::counters own{"page-faults"}, all({"page-faults"}, tally::inherit);
    std::optional<tally::counters> workers;
    std::thread([&] {
        workers = tally::counters{"page-faults"};
        touch(pages);
    }).join();
    EXPECT(about(own["page-faults"], 0));
    EXPECT(all["page-faults"] >= pages);
    EXPECT(workers && about(workers->stop()["page-faults"], pages));
}

static void a_wrong_reading_is_refused()
{
    tally::check(tally_define_events("EVENT,SHARE,DERIVED_INFIX,N0/(N0+N1),page-faults,minor-faults", ""));
    tally::counters counters{"SHARE"};
    touch(pages);
    EXPECT(counters.stop().at("SHARE").value == 0.5);
    EXPECT(refuses(TALLY_FAILURE_BAD_INPUT, "not a whole number", [&] { return counters["SHARE"]; }));
    EXPECT(refuses(TALLY_FAILURE_BAD_INPUT, "they count SHARE", [&] { return counters["cycles"]; }));

    counters.start();
    const pid_t child = fork();
    if (child == 0)
        _exit(!refuses(TALLY_FAILURE_WRONG_STATE, "parent process", [&] { return counters.stop(); }));
    int status = -1;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

static void regions_end_with_their_scope()
{
    tally::region outer("outer");
    for (int round = 0; round < 3; round++) {
        try {
            const tally::region inner(std::string("named ") + "by a temporary string");
            touch(pages);
            EXPECT(refuses(TALLY_FAILURE_BAD_INPUT, "innermost", [&] { outer.end(); }));
            throw std::range_error("leaves the region");
        } catch (const std::range_error &) {
        }
    }
    outer.end();
    const tally::region after("after");
}

int main()
try {
    counters_start_read_and_stop();
    counters_move_and_give_back_their_descriptors();
    other_threads_count_only_with_inherit();
    a_wrong_reading_is_refused();
    regions_end_with_their_scope();
    return failures != 0;
} catch (const std::exception &error) {
    std::cout << "FAILED: " << error.what() << '\n';
    return 1;
}

// sde_lib.hpp, end to end. Exits with 0 if every value is right.
#include <sde_lib.hpp>

#include <cstdlib>
#include <initializer_list>
#include <memory>
#include <papi.h>

static long long tripled(int *number)
{
    return 3LL * *number;
}

int main()
{
    using papi_sde::PapiSde;
    PapiSde library("cxx");
    int narrow = 0;
    double real = 0;
    const unsigned level = 3000000000U;
    library.register_counter("level", PAPI_SDE_INSTANT, level);
    unsigned knob = level;
    library.register_counter("knob", PAPI_SDE_RW | PAPI_SDE_INSTANT, knob);
    library.register_counter("narrow", PAPI_SDE_DELTA, narrow);
    library.register_counter("real", PAPI_SDE_INSTANT, real);
    library.register_counter_cb("tripled", PAPI_SDE_DELTA, tripled, narrow);
    const std::unique_ptr<PapiSde::CreatedCounter> counter(library.create_counter("made", PAPI_SDE_DELTA));
    const std::unique_ptr<PapiSde::Recorder> recorder(library.create_recorder("log", sizeof real, nullptr));
    const std::unique_ptr<PapiSde::CountingSet> multiset(library.create_counting_set("live"));
    if (library.create_counter("log", PAPI_SDE_DELTA))
        return 2;

    int set = PAPI_NULL;
    PAPI_library_init(PAPI_VER_CURRENT);
    PAPI_create_eventset(&set);
    for (const char *name : {"cxx::narrow", "cxx::tripled", "cxx::made", "cxx::log:CNT", "cxx::live",
                             "cxx::real", "cxx::level", "cxx::knob"})
        PAPI_add_named_event(set, name);
    PAPI_start(set);
    narrow = 5;
    real = 0.5;
    --(++*counter += 10);
    recorder->record(real);
    multiset->insert(narrow, 0);
    multiset->remove(sizeof narrow, narrow, 0);

    union {
        long long whole[8];
        double real[8];
    } got = {};
    const bool right = PAPI_stop(set, got.whole) == PAPI_OK && got.whole[0] == 5 && got.whole[1] == 15 &&
                       got.whole[2] == 10 && got.whole[3] == 1 && got.whole[4] == 0 && got.real[5] == 0.5 &&
                       got.whole[6] == level && got.whole[7] == level;
    PAPI_shutdown();
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
